// The workers and relays that the collector has heard from.

import type { VNode } from "preact";
import type { Agent, Relay, StatusAnswer } from "../../lib/fleet-answers";
import { formatAgo, formatCount } from "../../lib/format";
import { displayName } from "../../lib/schema";
import { Badge, changeClass } from "../parts/cells";
import { Card } from "../parts/layout";
import { type Column, Table } from "../parts/table";
import { currentPlace, setOptions } from "../state/navigation";

/** Those that most need a look come first. */
const STATES = ["lost", "paused", "connected", "finished"];

function text<Row>(
  title: string,
  value: (row: Row) => string | undefined,
  needsPx = 0,
): Column<Row> {
  return { key: title.toLowerCase(), title, needsPx, value, cell: (row) => value(row) ?? "–" };
}

function count<Row>(title: string, value: (row: Row) => number, needsPx = 0): Column<Row> {
  const cell = (row: Row) => formatCount(value(row));
  return { key: title.toLowerCase(), title, needsPx, widthPx: 96, isNumber: true, value, cell };
}

function state<Row extends { state: string; paused?: boolean }>(): Column<Row> {
  const value = (row: Row) => (row.paused && row.state === "connected" ? "paused" : row.state);
  const tones = { connected: "good", lost: "bad", paused: "warning" } as const;
  const cell = (row: Row) => (
    <Badge tone={tones[value(row) as keyof typeof tones]}>{displayName(value(row))}</Badge>
  );
  const rank = (row: Row) => STATES.indexOf(value(row));
  return { key: "state", title: "State", widthPx: 112, value: rank, cell };
}

function lastSeen<Row extends { last_seen: string }>(now: string): Column<Row> {
  return {
    ...count("Seen", (row: Row) => Date.parse(row.last_seen), 560),
    cell: (row) => formatAgo(Date.parse(row.last_seen), Date.parse(now)),
  };
}

export function Agents({ status }: { status: StatusAnswer }): VNode {
  const columns: Column<Agent>[] = [
    text("Host", (agent) => agent.labels.host),
    text("App", (agent) => agent.labels.app, 680),
    text("Release", (agent) => agent.labels.release, 800),
    text("Process", (agent) => `${agent.pid}`, 920),
    text("Transport", (agent) => agent.transport, 1040),
    state(),
    count("Received", (agent) => agent.received, 460),
    {
      ...count("Dropped", (agent: Agent) => agent.dropped),
      cell: ({ dropped }) => <span class={changeClass(dropped)}>{formatCount(dropped)}</span>,
    },
    lastSeen(status.now),
  ];
  const { agents, agents_left_out: leftOut } = status;
  const hint =
    leftOut > 0
      ? `${formatCount(agents.length)} of ${formatCount(agents.length + leftOut)} PHP processes, finished ones last`
      : "One for each PHP process";
  const showAll = leftOut > 0 && !currentPlace.get().options.agents && (
    <button type="button" onClick={() => setOptions({ agents: "all" }, "replace")}>
      Show all
    </button>
  );
  return (
    <Card title="Agents" hint={hint} actions={showAll}>
      <Table label="Agents" rows={agents} columns={columns} order={["sort", "state"]} />
    </Card>
  );
}

export function Relays({ status }: { status: StatusAnswer }): VNode {
  const columns: Column<Relay>[] = [
    text("Host", (relay) => relay.host),
    state(),
    count("Spooled", (relay) => relay.spooled),
    lastSeen(status.now),
  ];
  const order = ["relay-sort", "host"] as const;
  return <Table label="Relays" rows={status.relays} columns={columns} order={order} />;
}
