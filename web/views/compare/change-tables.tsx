// What changed, by function and by query.

import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { DiffAnswer, FunctionChange, Judged, SpanChange } from "../../lib/answers";
import { formatValue, type Unit } from "../../lib/format";
import { hrefWith } from "../../lib/place";
import { exactSearch, filterRows } from "../../lib/search";
import { statementColumns } from "../analysis/statement";
import { Badge, FunctionName } from "../parts/cells";
import { type Column, Table } from "../parts/table";
import { useCell } from "../state/cell";
import { currentPlace } from "../state/navigation";
import { JudgedChange } from "./judged";

type NumberKey<Row> = {
  [Key in keyof Row]: Row[Key] extends number | null ? Key : never;
}[keyof Row] &
  string;

/** A column of a change, or of one side's value. */
function figure<Row extends Judged>(
  key: NumberKey<Row>,
  title: string,
  unit: Unit,
  needsPx = 0,
): Column<Row> {
  const value = (row: Row) => row[key] as number | null;
  // A cause's own time may be steady, while that of its calls is not.
  const judge = (row: Row) => (key === "total_change" && "is_cause" in row) || row.significant;
  const cell = (row: Row) =>
    key.endsWith("_change") ? (
      <JudgedChange change={value(row)} unit={unit} significant={judge(row)} />
    ) : (
      formatValue(value(row) ?? 0, unit)
    );
  return { key, title, needsPx, widthPx: 116, isNumber: true, value, cell };
}

function Presence({ status }: Pick<FunctionChange, "status">): VNode | null {
  return status === "both" ? null : <Badge>{status === "added" ? "Added" : "Removed"}</Badge>;
}

/** In the server's order, with sure regressions first. A click finds one in the flame graph. */
export function FunctionChanges({ diff }: { diff: DiffAnswer }): VNode {
  const place = useCell(currentPlace);
  const { unit } = diff;
  const { changes } = place.options;
  const rows = useMemo(() => filterRows(diff.functions, changes, (row) => row), [diff, changes]);
  const isFound = (row: FunctionChange) => exactSearch(row.name) === place.options.search;
  const columns: (Column<FunctionChange> | false)[] = [
    {
      key: "name",
      title: "Function",
      value: (row) => row.name,
      cell: (row) => (
        <span class="with-badges">
          <a
            class="row-link"
            href={hrefWith(place, { search: isFound(row) ? "" : exactSearch(row.name) })}
          >
            <FunctionName name={row.name} />
          </a>
          {row.significant && (
            <Badge tone={row.self_change > 0 ? "bad" : "good"} title="Beyond noise">
              Significant
            </Badge>
          )}
          {row.is_cause && !row.significant && (
            <Badge tone={row.total_change > 0 ? "bad" : "good"} title="Its calls changed">
              Cause
            </Badge>
          )}
          {/* A function that one side never sampled may still have run there. */}
          {(diff.kind === "trace" || row.significant) && <Presence status={row.status} />}
          {row.caller && <span class="hint cut">from {row.caller}</span>}
        </span>
      ),
    },
    figure("self_before", "Self before", unit, 820),
    figure("self_after", "Self after", unit, 820),
    figure("self_change", "Self change", unit),
    figure("total_change", "Total change", unit, 560),
    diff.metrics.includes("calls") && figure("calls_change", "Calls change", "count", 940),
  ];
  return (
    <Table
      label="Changed functions"
      rows={rows}
      columns={columns}
      order={["sort", ""]}
      isSelected={isFound}
    />
  );
}

export function QueryChanges({ spans }: { spans: readonly SpanChange[] }): VNode {
  const columns: Column<SpanChange>[] = [
    ...statementColumns<SpanChange>((text, span) => (
      <span class="with-badges">
        {text}
        <Presence status={span.status} />
      </span>
    )),
    figure("count_after", "Runs after", "count", 700),
    figure("count_change", "Runs change", "count", 560),
    figure("total_us_change", "Time change", "us"),
  ];
  const order = ["query-sort", "-total_us_change"] as const;
  return <Table label="Changed queries" rows={spans} columns={columns} order={order} />;
}
