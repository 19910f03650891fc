import type { VNode } from "preact";
import { formatValue, type Unit } from "../../lib/format";

interface EstimatedProps {
  value: number;
  unit: Unit;
  /** `undefined` if the value is exact, and `null` if it is an estimate with no known margin. */
  margin: number | null | undefined;
}

/** A figure, which says so if it is an estimate. */
export function Estimated({ value, unit, margin }: EstimatedProps): VNode {
  const text = formatValue(value, unit);
  return margin === undefined ? (
    <span>{text}</span>
  ) : (
    <span title="An estimate from a fair sample, with its margin at 95% confidence">
      ≈{text}
      {margin !== null && <em class="muted"> ±{formatValue(margin, unit)}</em>}
    </span>
  );
}
