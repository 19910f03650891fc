// Changes and their causes, coloured only where they are beyond noise.

import type { VNode } from "preact";
import type { Cause, Judged } from "../../lib/answers";
import { formatChange, type Unit } from "../../lib/format";
import { changeClass, FunctionName, MISSING } from "../parts/cells";

interface Props extends Judged {
  change: number | null;
  unit: Unit;
}

/** Counts and bytes that were not judged are exact; times may still be noise. */
function classOf({ change, unit, significant }: Props): string | undefined {
  const isUnknown = significant === null && unit === "us";
  return isUnknown ? undefined : changeClass(change ?? 0, significant === false);
}

export function JudgedChange(props: Props): VNode {
  const { change, unit } = props;
  return change === null ? (
    MISSING
  ) : (
    <span class={classOf(props)}>{formatChange(change, unit)}</span>
  );
}

export function CauseName({ cause }: { cause: Cause }): VNode {
  return (
    <span class="with-badges">
      {cause.significant === false && <span class="hint">probably</span>}
      <FunctionName name={cause.name} />
      {cause.through && <span class="hint cut">through {cause.through}</span>}
    </span>
  );
}
