// The tables of a heap snapshot: who holds the memory, and the objects by class.

import type { VNode } from "preact";
import type { Summary } from "../../lib/answers";
import { formatBytes, formatCount } from "../../lib/format";
import type { ClassesAnswer, HeapRow, HoldersAnswer } from "../../lib/heap-answers";
import { filterRows } from "../../lib/search";
import { Amount, FunctionName, Source } from "../parts/cells";
import { Search } from "../parts/controls";
import { type Column, Table } from "../parts/table";
import { apiUrl } from "../state/api";
import { useCell } from "../state/cell";
import { currentPlace } from "../state/navigation";
import { Report, type ViewProps } from "./report";

interface HeapTableProps {
  answer: Summary;
  rows: readonly HeapRow[];
  /** The table's name, and the titles of its two columns of names. */
  titles: readonly [table: string, name: string, path: string];
}

function HeapTable({ answer, rows, titles }: HeapTableProps): VNode {
  const { search = "" } = useCell(currentPlace).options;
  const path = (row: HeapRow) => row.stack.slice(1).join(" → ");
  const columns: Column<HeapRow>[] = [
    {
      key: "name",
      title: titles[1],
      value: (row) => row.name,
      cell: (row) => <FunctionName name={row.name} />,
    },
    {
      key: "bytes",
      title: "Bytes",
      widthPx: 156,
      isNumber: true,
      value: (row) => row.bytes,
      cell: (row) => (
        <Amount value={row.bytes} whole={answer.counters.heap_bytes ?? false} unit="bytes" />
      ),
    },
    {
      key: "objects",
      title: "Objects",
      widthPx: 92,
      needsPx: 480,
      isNumber: true,
      value: (row) => row.objects,
      cell: (row) => formatCount(row.objects),
    },
    {
      key: "stack",
      title: titles[2],
      needsPx: 700,
      cell: (row) => (
        <span class="muted" title={path(row)}>
          {path(row)}
        </span>
      ),
    },
    {
      key: "file",
      title: "Source",
      needsPx: 1100,
      cell: (row) => <Source file={row.file} line={row.line} />,
    },
  ];
  return (
    <div class="listing">
      <div class="toolbar">
        <Search label={`Search ${titles[0].toLowerCase()}`} />
        <span class="hint">{formatBytes(answer.counters.heap_bytes ?? 0)} in use</span>
      </div>
      <Table
        label={titles[0]}
        rows={filterRows(rows, search, (row) => row)}
        columns={columns}
        order={["sort", "-bytes"]}
      />
    </div>
  );
}

export function HoldersView({ terms, onSummary }: ViewProps): VNode {
  return (
    <Report<HoldersAnswer> url={apiUrl("holders", terms)} onSummary={onSummary}>
      {(answer) => (
        <HeapTable
          answer={answer}
          rows={answer.holders.map((row) => ({ ...row, stack: row.stack.slice(0, -1) }))}
          titles={["Holders", "Holder", "Reached through"]}
        />
      )}
    </Report>
  );
}

export function ClassesView({ terms, onSummary }: ViewProps): VNode {
  return (
    <Report<ClassesAnswer> url={apiUrl("classes", terms)} onSummary={onSummary}>
      {(answer) => (
        <HeapTable
          answer={answer}
          rows={answer.classes.map((row) => ({ ...row, name: row.class }))}
          titles={["Classes", "Class", "Most are in"]}
        />
      )}
    </Report>
  );
}
