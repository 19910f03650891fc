// Every function in a table, and the callers and callees of the one that is chosen.

import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import { type FunctionRow, type FunctionsAnswer, hasShares, perRequest } from "../../lib/answers";
import { formatCount, formatCounted, formatShare } from "../../lib/format";
import { hrefWith } from "../../lib/place";
import { filterRows } from "../../lib/search";
import { Amount, FunctionName, Source } from "../parts/cells";
import { Search } from "../parts/controls";
import { type Column, Table } from "../parts/table";
import { apiUrl } from "../state/api";
import { useCell } from "../state/cell";
import { currentPlace } from "../state/navigation";
import { CallersPanel } from "./callers-panel";
import { Report, type ViewProps } from "./report";

function Functions({ answer, terms }: ViewProps & { answer: FunctionsAnswer }): VNode {
  const place = useCell(currentPlace);
  const { search = "", function: chosen } = place.options;
  const rows = useMemo(() => filterRows(answer.functions, search, (row) => row), [answer, search]);

  const amount = (key: "self" | "total", title: string, needsPx: number): Column<FunctionRow> => ({
    key,
    title,
    needsPx,
    widthPx: 156,
    isNumber: true,
    value: (row) => row[key],
    cell: (row) => (
      <Amount
        value={perRequest(answer, row[key])}
        whole={hasShares(answer) && perRequest(answer, answer.sum)}
        unit={answer.unit}
      />
    ),
  });
  const columns: (Column<FunctionRow> | false)[] = [
    {
      key: "name",
      title: "Function",
      value: (row) => row.name,
      cell: (row) => (
        <a class="row-link" href={hrefWith(place, { function: row.id })}>
          <FunctionName name={row.name} />
        </a>
      ),
    },
    amount("self", "Self", 0),
    amount("total", "Total", 520),
    answer.metrics.includes("calls") && {
      key: "calls",
      title: "Calls",
      widthPx: 92,
      needsPx: 620,
      isNumber: true,
      value: (row) => row.calls,
      cell: (row) => formatCount(perRequest(answer, row.calls ?? 0)),
    },
    {
      key: "file",
      title: "Source",
      needsPx: 1000,
      value: (row) => row.file || null,
      cell: (row) => <Source file={row.file} line={row.line} />,
    },
  ];

  const self = rows.reduce((sum, row) => sum + row.self, 0);
  return (
    <div class="split">
      <div class="listing">
        <div class="toolbar">
          <Search label="Search functions">
            {search && hasShares(answer) && `${formatShare(self, answer.sum)} self`}
          </Search>
          <span class="hint">{formatCounted(rows.length, "function")}</span>
        </div>
        <Table
          label="Functions"
          rows={rows}
          columns={columns}
          order={["sort", "-self"]}
          isSelected={(row) => row.id === chosen}
        />
      </div>
      {chosen && answer.functions.some(({ id }) => id === chosen) && (
        <CallersPanel terms={terms} id={chosen} />
      )}
    </div>
  );
}

export function FunctionsView({ terms, onSummary }: ViewProps): VNode {
  return (
    <Report<FunctionsAnswer> url={apiUrl("functions", terms)} onSummary={onSummary}>
      {(answer) => <Functions answer={answer} terms={terms} />}
    </Report>
  );
}
