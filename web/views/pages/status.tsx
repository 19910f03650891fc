// The collector itself: what arrives, what is lost and why, and how full the store is.

import type { VNode } from "preact";
import type { StatusAnswer, Store } from "../../lib/fleet-answers";
import { formatBytes, formatCount, formatMoment, formatTime } from "../../lib/format";
import { describePauses } from "../../lib/pauses";
import type { Place } from "../../lib/place";
import { displayName } from "../../lib/schema";
import { changeClass } from "../parts/cells";
import { Card, type Fact, Facts, Loaded, PageHeading } from "../parts/layout";
import { Notes } from "../parts/notes";
import { apiUrl, useApi } from "../state/api";
import { Changes } from "../status/changes";
import { Agents, Relays } from "../status/senders";
import { Setup } from "../status/setup";

const POLL_MS = 2000;
/** FP_MAX_AGENTS, the most that one answer lists. */
const MOST_AGENTS = 16_384;

function size(bytes: number | null): string | null {
  return bytes === null ? null : formatBytes(bytes);
}

function storeFacts(store: Store): Fact[] {
  const rollupBytes = Object.values(store.rollup_bytes).reduce((sum, bytes) => sum + bytes, 0);
  const keptSize = store.request_bytes === null ? "" : `, in ${formatBytes(store.request_bytes)}`;
  return [
    ["Kept requests", formatCount(store.kept) + keptSize],
    ["Rollups", size(rollupBytes)],
    ["Journal", size(store.journal_bytes)],
    ["Size limit", size(store.max_bytes)],
    ["Age limit", store.retain_s ? formatTime(store.retain_s * 1e6) : "None"],
    ["Free on the disk", size(store.free_disk_bytes)],
    ["Oldest data", store.oldest && formatMoment(Date.parse(store.oldest))],
  ];
}

function causes(verb: string, counts: StatusAnswer["dropped_by_cause"]): Fact[] {
  return Object.entries(counts)
    .filter(([, count]) => count > 0)
    .map(([cause, count]) => [`${verb}: ${displayName(cause).toLowerCase()}`, formatCount(count)]);
}

function Status({ status }: { status: StatusAnswer }): VNode {
  const { store } = status;
  const isNew = store ? !store.oldest : status.agents.length === 0;
  const pauses = describePauses(status.pauses);
  const damage = store?.damaged_rows
    ? [`Rows of the store that were found damaged, and set aside: ${store.damaged_rows}.`]
    : [];
  const problems = [status.fault ?? [], store?.problem ?? [], damage, pauses].flat();
  const losses = [
    ...causes("Dropped", status.dropped_by_cause),
    ...causes("Rejected", status.rejected_by_cause ?? {}),
  ];
  const alarming = (count: number) => (
    <span class={count > 0 ? changeClass(count) : undefined}>{formatCount(count)}</span>
  );
  const setup = (
    <Card title="Connect PHP">
      <Setup status={status} />
    </Card>
  );
  return (
    <div class="stacked">
      <Notes of={{ notes: problems, truncated: true }} />
      {status.app !== null && (
        <p class="hint">
          Your token is for the app {status.app}, so these counts cover only its recent agents.
        </p>
      )}
      {isNew && setup}
      <Facts
        look="tiles card"
        facts={[
          ["Requests received", formatCount(status.received)],
          ["Dropped", alarming(status.dropped)],
          ["Rejected", status.rejected === undefined ? null : alarming(status.rejected)],
          ["Agents connected", formatCount(status.agents_connected)],
          ["Agents lost", alarming(status.agents_lost)],
          ["Store size", store && size(store.bytes)],
        ]}
      />
      {status.agents.length > 0 && <Agents status={status} />}
      {status.relays.length > 0 && (
        <Card title="Relays">
          <Relays status={status} />
        </Card>
      )}
      <div class="pair">
        {store && (
          <Card title="Store" hint={store.backend}>
            <Facts look="rows" facts={storeFacts(store)} />
          </Card>
        )}
        <div class="stacked">
          <Card title="Drops and their causes">
            {losses.length > 0 ? (
              <Facts look="rows" facts={losses} />
            ) : (
              <Facts look="rows" facts={[["Dropped or rejected", "None"]]} />
            )}
          </Card>
          {!isNew && setup}
        </div>
      </div>
      <Changes />
    </div>
  );
}

export function StatusPage({ place }: { place: Place }): VNode {
  const limit = place.options.agents === "all" ? MOST_AGENTS : undefined;
  const loading = useApi<StatusAnswer>(apiUrl("status", [], { limit }), POLL_MS);
  const { answer } = loading;
  return (
    <main>
      <PageHeading title="Status">
        {answer && (
          <span class="hint">
            fleetprof {answer.version}, running since {formatMoment(Date.parse(answer.started))}
          </span>
        )}
      </PageHeading>
      <Loaded from={loading}>{(status) => <Status status={status} />}</Loaded>
    </main>
  );
}
