// The hottest lines of all, and every line of the function that is chosen.

import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import { type LineRow, type LinesAnswer, perRequest } from "../../lib/answers";
import { formatCounted } from "../../lib/format";
import { hrefWith } from "../../lib/place";
import { filterRows } from "../../lib/search";
import { Amount, FunctionName, Source } from "../parts/cells";
import { Search } from "../parts/controls";
import { type Column, Table } from "../parts/table";
import { apiUrl } from "../state/api";
import { useCell } from "../state/cell";
import { currentPlace } from "../state/navigation";
import { LinesPanel } from "./lines-panel";
import { Report, type ViewProps } from "./report";

const MOST_ROWS = 2000;

const ownCost = (row: LineRow) => (row.self ?? 0) + row.built_in;

function Lines({ answer, terms }: ViewProps & { answer: LinesAnswer }): VNode {
  const place = useCell(currentPlace);
  const { search = "", function: chosen } = place.options;
  const rows = useMemo(
    () => filterRows(answer.lines, search, (row) => ({ name: row.function, file: row.file })),
    [answer, search],
  );
  const amount = (key: string, title: string, value: (row: LineRow) => number) => ({
    key,
    title,
    value,
    widthPx: 156,
    isNumber: true,
    cell: (row: LineRow) => (
      <Amount
        value={perRequest(answer, value(row))}
        whole={perRequest(answer, answer.sum)}
        unit={answer.unit}
      />
    ),
  });
  const columns: Column<LineRow>[] = [
    {
      key: "name",
      title: "Function",
      value: (row) => row.function,
      cell: (row) => (
        <a class="row-link" href={hrefWith(place, { function: row.function_id })}>
          <FunctionName name={row.function} />
        </a>
      ),
    },
    {
      key: "file",
      title: "Line",
      value: (row) => row.file,
      cell: (row) => <Source file={row.file} line={row.line} />,
    },
    amount("own", answer.kind === "trace" ? "Built-ins" : "Self + built-ins", ownCost),
    { ...amount("total", "Total", (row) => row.total), needsPx: 700 },
  ];
  return (
    <div class="split">
      <div class="listing">
        <div class="toolbar">
          <Search label="Search lines" />
          <span class="hint">
            {formatCounted(rows.length, "line")}
            {answer.line_count > answer.lines.length && `, of the hottest ${MOST_ROWS}`}
          </span>
        </div>
        <Table
          label="Lines"
          rows={rows}
          columns={columns}
          order={["line-sort", "-own"]}
          isSelected={(row) => row.function_id === chosen}
        />
      </div>
      {chosen && <LinesPanel url={apiUrl("lines", terms, { function: chosen })} />}
    </div>
  );
}

export function LinesView({ terms, onSummary }: ViewProps): VNode {
  return (
    <Report<LinesAnswer> url={apiUrl("lines", terms, { limit: MOST_ROWS })} onSummary={onSummary}>
      {(answer) => <Lines answer={answer} terms={terms} />}
    </Report>
  );
}
