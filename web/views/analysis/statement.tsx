// How a span of any kind looks in a table.

import type { ComponentChildren, VNode } from "preact";
import type { Statement } from "../../lib/answers";
import { spanColor } from "../../lib/colors";
import { spanTitle } from "../../lib/schema";
import { Badge, FunctionName, MISSING } from "../parts/cells";
import type { Column } from "../parts/table";
import { useCell } from "../state/cell";
import { darkMode } from "../state/preferences";

type Judged = Statement & { n_plus_one: boolean };

/** Its kind has the colour that it has on a timeline. */
function StatementText({ of }: { of: Judged }): VNode {
  return (
    <span class="statement">
      <span class="kind" style={{ "--swatch": spanColor(of.kind, useCell(darkMode)) }}>
        {spanTitle(of.kind)}
      </span>
      {of.n_plus_one && (
        <Badge tone="warning" title="Run five times or more in one request, from one place">
          N+1
        </Badge>
      )}
      <code title={of.text}>{of.text}</code>
    </span>
  );
}

/** The statement, inside what `wrap` makes, and its caller. */
export function statementColumns<Row extends Judged>(
  wrap: (text: VNode, row: Row) => ComponentChildren,
): Column<Row>[] {
  return [
    {
      key: "text",
      title: "Statement",
      value: (row) => row.text,
      cell: (row) => wrap(<StatementText of={row} />, row),
    },
    {
      key: "caller",
      title: "Caller",
      widthPx: 260,
      needsPx: 860,
      value: (row) => row.caller,
      cell: (row) => (row.caller ? <FunctionName name={row.caller} /> : MISSING),
    },
  ];
}
