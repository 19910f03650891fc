// Kept requests, each with a box to tick for comparing.

import type { VNode } from "preact";
import { causeName } from "../../lib/failures";
import type { KeptRequest } from "../../lib/fleet-answers";
import { formatMoment, formatValue, type Unit } from "../../lib/format";
import { requestHref, routeName } from "../../lib/links";
import { Badge, MISSING } from "../parts/cells";
import { type Column, Table } from "../parts/table";
import { useTicks } from "./ticks";

export function Outcome({ request }: { request: KeptRequest }): VNode {
  return request.failed ? (
    <Badge tone="bad" title={request.failure ? causeName(request.failure) : undefined}>
      {request.status && request.status >= 500 ? request.status : "Failed"}
    </Badge>
  ) : (
    <span class="muted">{request.status || "–"}</span>
  );
}

function figure(
  key: "response_us" | "wall_us" | "cpu_us" | "peak_bytes" | "retained_bytes",
  title: string,
  unit: Unit,
  needsPx: number,
): Column<KeptRequest> {
  const cell = ({ [key]: value }: KeptRequest) =>
    value === null ? MISSING : formatValue(value, unit);
  return { key, title, needsPx, widthPx: unit === "us" ? 92 : 116, isNumber: true, cell };
}

function label(key: string, title: string): Column<KeptRequest> {
  const cell = ({ labels }: KeptRequest) => <span class="muted">{labels[key] ?? "–"}</span>;
  return { key, title, widthPx: 116, needsPx: 1180, cell };
}

/** Whether it worked on after it had responded, as fastcgi_finish_request() allows. */
function outlastsResponse({ response_us, wall_us }: KeptRequest): boolean {
  return response_us !== null && wall_us !== null && wall_us > 1.05 * response_us;
}

export function RequestTable(props: { label: string; rows: readonly KeptRequest[] }): VNode {
  const ticks = useTicks(props.rows);
  const when = (request: KeptRequest) => formatMoment(Date.parse(request.time));
  const columns: (Column<KeptRequest> | false)[] = [
    {
      key: "route",
      title: "Request",
      cell: (request) => (
        <span class="with-badges">
          <label class="tick">
            <input
              type="checkbox"
              aria-label={`Compare ${routeName(request.route)} of ${when(request)}`}
              checked={ticks.has(request)}
              disabled={!ticks.allows(request)}
              title={
                ticks.allows(request) ? undefined : "Only requests of one kind can be compared"
              }
              onChange={() => ticks.toggle(request)}
            />
          </label>
          <a class="row-link" href={requestHref(request.id)}>
            {request.method && <span class="muted">{request.method} </span>}
            {routeName(request.route)}
          </a>
          {request.kind === "trace" && <Badge tone="accent">Trace</Badge>}
          {request.requests > 1 && <Badge>Mean of {request.requests}</Badge>}
          {request.pinned && <Badge>Pinned</Badge>}
        </span>
      ),
    },
    { key: "time", title: "When", widthPx: 144, needsPx: 560, cell: when },
    { key: "status", title: "Status", widthPx: 72, cell: (row) => <Outcome request={row} /> },
    label("release", "Release"),
    label("host", "Host"),
    figure("response_us", "Latency", "us", 0),
    props.rows.some(outlastsResponse) && figure("wall_us", "Wall time", "us", 640),
    figure("cpu_us", "CPU time", "us", 940),
    figure("peak_bytes", "Peak memory", "bytes", 840),
    figure("retained_bytes", "Memory kept", "bytes", 720),
  ];
  return <Table {...props} columns={columns} isSelected={ticks.has} />;
}
