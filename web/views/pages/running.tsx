// The requests that are running now: first where most of them are, then their hosts, then each.

import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { formatCount, formatCounted, formatTime } from "../../lib/format";
import { routeHref } from "../../lib/links";
import type { Place } from "../../lib/place";
import type { RunningAnswer, RunningGroup, RunningHost, RunningRequest } from "../../lib/running";
import { FilterBar } from "../filters/filter-bar";
import { Amount, FunctionName, MISSING, Release } from "../parts/cells";
import { Card, Loaded, Message, PageHeading } from "../parts/layout";
import { Stack } from "../parts/stack";
import { type Column, Table } from "../parts/table";
import { apiUrl, useApi } from "../state/api";
import { setSelection } from "../state/navigation";

const POLL_MS = 1000;
const MOST_REQUESTS = 200;
const MOST_GROUPS = 10;
const SHORT_STACK_FRAMES = 5;

/** A request has none of these until it has ended. They wait in the URL for the next page. */
const OUTCOME = /^(status|failed|pinned|kind)!?$/;

function Group({ group }: { group: RunningGroup }): VNode {
  const [isWhole, setWhole] = useState(false);
  const hidden = group.stack.length - SHORT_STACK_FRAMES;
  const title = `${formatCounted(group.count, "request")} in ${group.stack.at(-1)?.name ?? "an unknown call"}`;
  const age = `${group.count > 1 ? "up to " : ""}${formatTime(group.oldest_us)}`;
  const toggle = hidden > 0 && (
    <button type="button" aria-expanded={isWhole} onClick={() => setWhole(!isWhole)}>
      {isWhole ? "Show less" : `Show ${formatCounted(hidden, "more call")}`}
    </button>
  );
  return (
    <Card title={title} hint={`For ${age}, on ${group.routes.join(", ")}`} actions={toggle}>
      {group.span !== null && <pre class="waited-on">{group.span}</pre>}
      <Stack frames={group.stack} most={isWhole ? undefined : SHORT_STACK_FRAMES} />
    </Card>
  );
}

function number<Row>(title: string, value: (row: Row) => number): Column<Row> {
  const cell = (row: Row) => formatCount(value(row));
  return { key: title.toLowerCase(), title, widthPx: 96, isNumber: true, value, cell };
}

const HOST_COLUMNS: Column<RunningHost>[] = [
  { key: "host", title: "Host", value: (row) => row.host, cell: (row) => row.host },
  number("Workers", (row) => row.workers),
  {
    ...number("Busy", (row: RunningHost) => row.busy),
    widthPx: 140,
    cell: (row) => <Amount value={row.busy} whole={row.workers} unit="count" />,
  },
  { ...number("Over 1 s", (row: RunningHost) => row.running), key: "running", needsPx: 480 },
];

function Requests({ rows, place }: { rows: readonly RunningRequest[]; place: Place }): VNode {
  const columns: Column<RunningRequest>[] = [
    {
      ...number("Age", (row: RunningRequest) => row.age_us),
      cell: (row) => formatTime(row.age_us),
    },
    {
      key: "route",
      title: "Route",
      value: (row) => row.route,
      cell: ({ route }) => <a href={routeHref(place.selection, route)}>{route}</a>,
    },
    {
      key: "in",
      title: "In",
      needsPx: 560,
      cell: ({ span, stack }) => {
        const call = stack.at(-1);
        return span ? (
          <code title={span}>{span}</code>
        ) : call ? (
          <FunctionName name={call.name} />
        ) : (
          MISSING
        );
      },
    },
    {
      key: "host",
      title: "Host",
      widthPx: 180,
      needsPx: 760,
      value: (row) => row.labels.host,
      cell: (row) => row.labels.host ?? MISSING,
    },
    {
      ...number("Process", (row: RunningRequest) => row.pid),
      needsPx: 900,
      cell: (row) => row.pid,
    },
  ];
  return <Table label="Running requests" rows={rows} columns={columns} order={["sort", "-age"]} />;
}

function Running({ answer, place }: { answer: RunningAnswer; place: Place }): VNode {
  if (answer.running_count === 0) {
    return (
      <Message title="Nothing is running long">
        <p>A request appears here once it has run for a second, with its stack and its query.</p>
      </Message>
    );
  }
  const otherGroups = answer.group_count - MOST_GROUPS;
  const releaseOf = ({ group }: RunningGroup) =>
    answer.running.find((request) => request.group === group)?.labels.release;
  const isCut = answer.running_count > answer.running.length;
  return (
    <div class="stacked running">
      {answer.groups.slice(0, MOST_GROUPS).map((group) => (
        <Release.Provider key={group.group} value={releaseOf(group)}>
          <Group group={group} />
        </Release.Provider>
      ))}
      {otherGroups > 0 && <p class="hint">And {formatCounted(otherGroups, "smaller group")}.</p>}
      <Card title="Hosts">
        <Table
          label="Hosts"
          rows={answer.hosts}
          columns={HOST_COLUMNS}
          order={["host-sort", "-running"]}
        />
      </Card>
      <Card
        title="Requests"
        hint={`${isCut ? `The oldest ${answer.running.length} of ` : ""}${formatCount(answer.running_count)}`}
      >
        <Requests rows={answer.running} place={place} />
      </Card>
    </div>
  );
}

export function RunningPage({ place }: { place: Place }): VNode {
  // Paused, it holds still to be read and copied from.
  const [held, setHeld] = useState<RunningAnswer>();
  const waiting = place.selection.filter(([key]) => OUTCOME.test(key));
  const applied = place.selection.filter((term) => !waiting.includes(term));
  const url = apiUrl("running", applied, { limit: MOST_REQUESTS });
  const loading = useApi<RunningAnswer>(url, held ? undefined : POLL_MS);
  const select: typeof setSelection = (selection) => {
    setHeld(undefined);
    setSelection([...selection, ...waiting]);
  };
  return (
    <main>
      <PageHeading title="Running now">
        <FilterBar selection={applied} onChange={select} hasNoRange />
        <button type="button" onClick={() => setHeld(held ? undefined : loading.answer)}>
          {held ? "Resume" : "Pause"}
        </button>
      </PageHeading>
      <Loaded from={loading}>
        {(answer) => <Running answer={held ?? answer} place={place} />}
      </Loaded>
    </main>
  );
}
