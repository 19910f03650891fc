// Asks the fleet for exact traces, and lists them as they arrive.

import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { LabelsAnswer, ProfilesAnswer, TraceOrder } from "../../lib/fleet-answers";
import { formatCounted } from "../../lib/format";
import { orderTerms, pathPattern } from "../../lib/links";
import type { Place } from "../../lib/place";
import { termValue } from "../../lib/selection";
import { submitted } from "../parts/controls";
import { Icon } from "../parts/icon";
import { Card, Loaded } from "../parts/layout";
import { apiUrl, ask, role, useApi } from "../state/api";
import { useCell } from "../state/cell";
import { setOptions } from "../state/navigation";
import { tellError } from "../state/toast";
import { RequestTable } from "./request-table";

const POLL_MS = 1000;
const TTL_MINUTES = 10;

async function order(place: Place, next: string, path: string | undefined): Promise<void> {
  const url = apiUrl("trace", orderTerms(place.selection), { next, path, ttl: `${TTL_MINUTES}m` });
  const placed = await ask<TraceOrder>(url, { method: "POST" });
  const until = Date.now() + TTL_MINUTES * 60_000;
  setOptions({
    order: placed.id,
    wanted: next,
    until: `${until}`,
    unheard: placed.agents === 0 ? "1" : undefined,
  });
  if (placed.unreachable > 0) {
    const deaf = formatCounted(placed.unreachable, "worker");
    throw new Error(`${deaf} on UDP can’t be asked for traces. Use a socket or a relay.`);
  }
}

async function cancel(id: string | undefined): Promise<void> {
  await ask(apiUrl("trace/cancel", [], { order: id }), { method: "POST" });
  setOptions({ order: undefined, wanted: undefined, until: undefined, unheard: undefined });
}

/** Why a trace request reached nobody. */
function Unheard({ place }: { place: Place }): VNode {
  const keys = orderTerms(place.selection).map(([key]) => key.replace(/^label:|!$/g, ""));
  const custom = [...new Set(keys)].filter((key) => !/^(app|release|host|route)$/.test(key));
  return (
    <p class="progress">
      No connected worker matches these filters; one that connects will be asked.
      {custom.length > 0 && (
        <>
          {" "}
          If <code>{custom.join(", ")}</code> comes from <code>profiler_label()</code>, it is known
          only once a request runs, too late to choose it. Cancel, and remove that filter.
        </>
      )}
    </p>
  );
}

function Arrivals({ place, onDone }: { place: Place; onDone(id?: string): void }): VNode {
  const { order: id, wanted, until, unheard } = place.options;
  const [isDone, setIsDone] = useState(false);
  const url = apiUrl("profiles", [], { order: id, from: 0, limit: wanted });
  const loading = useApi<ProfilesAnswer>(url, isDone ? undefined : POLL_MS);
  const arrived = loading.answer?.profiles.length ?? 0;
  useEffect(
    () => setIsDone(arrived >= Number(wanted) || !(Date.now() < Number(until))),
    [loading.answer],
  );
  useEffect(() => onDone(isDone ? id : undefined), [isDone]);
  return (
    <Loaded from={loading}>
      {({ profiles }) => (
        <>
          <p class={isDone ? "progress" : "progress waiting"} role="status">
            {arrived} of {formatCounted(Number(wanted), "trace")} arrived
            {isDone ? "" : ". Waiting for requests…"}
          </p>
          {!isDone && unheard && arrived === 0 && <Unheard place={place} />}
          {profiles.some(({ kind }) => kind !== "trace") && (
            <p class="progress">
              Some workers sent samples, as they can’t trace. Where PHP runs in threads, put{" "}
              <code>profiler.tracing=1</code> in php.ini. That slows every request by several
              percent and switches the JIT off. <code>fleetprof doctor</code> names any other cause.
            </p>
          )}
          {arrived > 0 && <RequestTable label="Traces that arrived" rows={profiles} />}
        </>
      )}
    </Loaded>
  );
}

export function TraceNext({ place }: { place: Place }): VNode {
  const mayOrder = useCell(role) !== "read";
  const route = termValue(place.selection, "route") ?? "";
  const types = useApi<LabelsAnswer>(apiUrl("labels", place.selection, { key: "type" })).answer;
  const isJob = types?.labels.type?.some(({ value }) => value === "job") ?? false;
  const pattern = pathPattern(route);
  const [doneOrder, setDoneOrder] = useState<string>();
  const isOpen = place.options.order !== undefined && place.options.order !== doneOrder;
  // A second click can come before the page is drawn again.
  const isAsking = useRef(false);
  useEffect(() => {
    isAsking.current = false;
  }, [place.options.order]);
  const onSubmit = submitted(({ next, path }) => {
    if (!isAsking.current) {
      isAsking.current = true;
      order(place, next, path?.trim()).catch((error) => {
        isAsking.current = false;
        tellError(error);
      });
    }
  });
  return (
    <Card title="Trace live requests">
      <form class="trace-form" onSubmit={onSubmit}>
        <label>
          The next
          <input name="next" type="number" min={1} max={100} defaultValue="3" required />
        </label>
        {isJob ? (
          <label>
            Jobs named
            <input key="job" value={route} readOnly />
          </label>
        ) : (
          <label>
            Requests of this route, with the path
            <input key={pattern} name="path" defaultValue={pattern} required />
          </label>
        )}
        <button type="submit" class="primary" disabled={!mayOrder || isOpen}>
          <Icon name="trace" />
          Trace
        </button>
        {mayOrder && isOpen && (
          <button type="button" onClick={() => cancel(place.options.order).catch(tellError)}>
            Cancel
          </button>
        )}
      </form>
      {place.options.order ? (
        <Arrivals key={place.options.order} place={place} onDone={setDoneOrder} />
      ) : (
        <p class="progress">
          {mayOrder
            ? "A trace has every call, with exact counts, time and memory. Workers need no restart."
            : "Your token can only read, so it can’t ask for traces."}
        </p>
      )}
    </Card>
  );
}
