// Queries, other clients' calls and named blocks, with the stack of the one that is chosen.

import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import { perRequest, type SpanRow, type SpansAnswer } from "../../lib/answers";
import { formatCount, formatCounted, formatTime } from "../../lib/format";
import { hashText } from "../../lib/hash";
import { hrefWith } from "../../lib/place";
import { spanTitle } from "../../lib/schema";
import { filterRows, type Named } from "../../lib/search";
import { History } from "../charts/history";
import { Amount, Badge, FunctionName, Source } from "../parts/cells";
import { Search } from "../parts/controls";
import { Facts, Message } from "../parts/layout";
import { SidePanel } from "../parts/side-panel";
import { type Column, Table } from "../parts/table";
import { apiUrl } from "../state/api";
import { useCell } from "../state/cell";
import { currentPlace } from "../state/navigation";
import { Report, type ViewProps } from "./report";
import { statementColumns } from "./statement";

function spanKey({ kind, text, caller, caller_line }: SpanRow): string {
  return hashText(`${kind}\n${text}\n${caller}\n${caller_line}`).toString(36);
}

function searchable({ kind, n_plus_one, text, caller }: SpanRow): Named {
  return { name: [kind, n_plus_one ? "N+1" : "", text, caller].join("\n") };
}

type SpansProps = ViewProps & { answer: SpansAnswer };

function QueryPanel({ span, answer, terms }: SpansProps & { span: SpanRow }): VNode {
  // With recursion, the caller's name is on the stack more than once.
  const callerDepth = span.stack.lastIndexOf(span.caller ?? "");
  const calls = span.stack_frames.map(({ name, file, line }, depth) => (
    <li key={depth} aria-current={depth === callerDepth}>
      <FunctionName name={name} />
      <Source file={file} line={line} />
    </li>
  ));
  return (
    <SidePanel label="Query" option="query">
      <header>
        <h3>{span.caller ?? "Unknown caller"}</h3>
        <Source file={span.caller_file} line={span.caller_line} />
        <Facts
          look="inline"
          facts={[
            ["Kind", spanTitle(span.kind)],
            ["Time", formatTime(perRequest(answer, span.total_us))],
            ["Each", formatTime(span.total_us / span.count)],
            ["Most repeats in a request", formatCount(span.most_in_request)],
          ]}
        />
        <pre>{span.text}</pre>
      </header>
      <History terms={terms} of={{ span: span.text, caller: span.caller ?? undefined }} />
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it */}
      <ol class="stack" aria-label="Stack, innermost call first" tabIndex={0}>
        {calls.reverse()}
      </ol>
    </SidePanel>
  );
}

function Queries({ answer, terms, option }: SpansProps & { option: string }): VNode {
  const place = useCell(currentPlace);
  const search = place.options[option];
  const rows = useMemo(() => filterRows(answer.spans, search, searchable), [answer, search]);
  const { query } = place.options;
  const chosen = useMemo(
    () => answer.spans.find((span) => query && spanKey(span) === query),
    [answer, query],
  );
  if (answer.spans.length === 0) {
    // If they were not recorded, the answer's notes say so.
    const wereRecorded = answer.flags.includes("spans");
    return (
      <Message title="No queries">
        {wereRecorded && <p>No SQL, HTTP or Redis calls were made.</p>}
      </Message>
    );
  }

  const wallUs = perRequest(answer, answer.counters.wall_us ?? 0);
  const columns: Column<SpanRow>[] = [
    ...statementColumns<SpanRow>((text, span) => (
      <a class="row-link" href={hrefWith(place, { query: spanKey(span) })}>
        {text}
      </a>
    )),
    {
      key: "count",
      title: "Runs",
      widthPx: 76,
      needsPx: 520,
      isNumber: true,
      value: (span) => span.count,
      cell: (span) => formatCount(perRequest(answer, span.count)),
    },
    {
      key: "time",
      title: "Time",
      widthPx: 156,
      isNumber: true,
      value: (span) => span.total_us,
      cell: (span) => <Amount value={perRequest(answer, span.total_us)} whole={wallUs} unit="us" />,
    },
  ];
  const repeated = answer.spans.filter((span) => span.n_plus_one).length;
  return (
    <div class="split">
      <div class="listing">
        <div class="toolbar">
          <Search label="Search queries" option={option} />
          <span class="hint">{formatCounted(rows.length, "statement")}</span>
          {repeated > 0 && (
            <a href={hrefWith(place, { [option]: "N+1" })}>
              <Badge tone="warning">{formatCount(repeated)} marked N+1</Badge>
            </a>
          )}
        </div>
        <Table
          label="Queries"
          rows={rows}
          columns={columns}
          order={["query-sort", "-time"]}
          isSelected={(span) => span === chosen}
        />
      </div>
      {chosen && <QueryPanel span={chosen} terms={terms} answer={answer} />}
    </div>
  );
}

/** `searchOption` is for a page on which functions can be searched too. */
export function QueriesView(props: ViewProps & { searchOption?: string }): VNode {
  return (
    <Report<SpansAnswer> url={apiUrl("spans", props.terms)} onSummary={props.onSummary}>
      {(answer) => (
        <Queries answer={answer} terms={props.terms} option={props.searchOption ?? "search"} />
      )}
    </Report>
  );
}
