// The audit log: who changed what.

import type { VNode } from "preact";
import type { Change } from "../../lib/fleet-answers";
import { formatMoment } from "../../lib/format";
import { Badge } from "../parts/cells";
import { Card } from "../parts/layout";
import { type Column, Table } from "../parts/table";
import { apiUrl, useApi } from "../state/api";

const POLL_MS = 10_000;

const timeOf = (change: Change) => Date.parse(change.time);
const whoOf = ({ user, token }: Change) => (user === null ? token : `${user} (${token})`);
const whatOf = ({ action, parameters }: Change) =>
  `${action.replace(/^POST /, "").replace("/api/", "")} ${parameters ?? ""}`;

const COLUMNS: Column<Change>[] = [
  {
    key: "time",
    title: "Time",
    widthPx: 160,
    needsPx: 560,
    value: timeOf,
    cell: (change) => formatMoment(timeOf(change)),
  },
  { key: "who", title: "Who", value: whoOf, cell: whoOf },
  {
    key: "what",
    title: "What",
    value: whatOf,
    cell: (change) => (
      <span title={whatOf(change)}>
        {change.failed && <Badge tone="bad">Failed</Badge>} {whatOf(change)}
      </span>
    ),
  },
];

export function Changes(): VNode | null {
  const changes = useApi<{ changes: Change[] }>(apiUrl("changes"), POLL_MS).answer?.changes ?? [];
  return changes.length === 0 ? null : (
    <Card title="Changes" hint="The latest 100; fleetprof access log lists more">
      <Table label="Changes" rows={changes} columns={COLUMNS} order={["change-sort", "-time"]} />
    </Card>
  );
}
