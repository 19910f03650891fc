// The profile of one request, or of any selection, on the whole screen.

import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { KeptRequest, ProfilesAnswer } from "../../lib/fleet-answers";
import { formatBytes, formatCounted, formatMoment, formatTime } from "../../lib/format";
import { routeName, scopeOf, withRoute } from "../../lib/links";
import { href, hrefWith, type Place } from "../../lib/place";
import { schema } from "../../lib/schema";
import { exactly, onlyTerms, type Selection, termValue, withTerms } from "../../lib/selection";
import { withRange } from "../../lib/time-range";
import { Analysis } from "../analysis/analysis";
import { PageFilters } from "../filters/page-filters";
import { SnapshotFacts } from "../memory/snapshot-facts";
import { Badge, Release } from "../parts/cells";
import type { Choice } from "../parts/controls";
import { Select } from "../parts/controls";
import { Icon } from "../parts/icon";
import { Facts, PageHeading } from "../parts/layout";
import { RequestFailure } from "../requests/failures";
import { Outcome } from "../requests/request-table";
import { apiUrl, ask, refresh, role, useApi } from "../state/api";
import { useCell } from "../state/cell";
import { go, originPlace, setSelection } from "../state/navigation";
import { tell, tellError } from "../state/toast";

function kindChoices(): Choice[] {
  const kinds = Object.entries(schema.kinds).map(
    ([name, kind]): Choice => [name, kind?.title ?? name],
  );
  return [["", "Samples if any"], ...kinds];
}

const HOUR_S = 3600;

/** The request's route, in its app, around its time. */
function neighbourhood({ labels, route, time }: KeptRequest): Selection {
  const selection = withRoute(
    withTerms([], { app: labels.app && exactly(labels.app) }),
    route ?? "",
  );
  const unixS = Date.parse(time) / 1000;
  const isRecent = Date.now() / 1000 - unixS < 0.9 * HOUR_S;
  return isRecent ? selection : withRange(selection, unixS - HOUR_S, unixS + HOUR_S);
}

function Pin({ request }: { request: KeptRequest }): VNode {
  const [isPinned, setIsPinned] = useState(request.pinned);
  const toggle = () =>
    ask<{ pinned: boolean }>(apiUrl(isPinned ? "unpin" : "pin", [["id", request.id]]), {
      method: "POST",
    }).then(({ pinned }) => setIsPinned(pinned), tellError);
  return (
    <button
      type="button"
      aria-pressed={isPinned}
      title="A pinned request never expires"
      onClick={toggle}
    >
      <Icon name="pin" />
      {isPinned ? "Pinned" : "Pin"}
    </button>
  );
}

function Delete({ request }: { request: KeptRequest }): VNode {
  const remove = async () => {
    if (confirm(`Delete this profile of ${routeName(request.route)}?`)) {
      const url = apiUrl("delete", [["id", request.id]]);
      const { counted } = await ask<{ counted: boolean }>(url, { method: "POST" });
      tell(counted ? "Deleted. It stays in the totals of its route." : "Deleted");
      go(href("requests", [["from", "0"]]));
      refresh();
    }
  };
  return (
    <button type="button" onClick={() => remove().catch(tellError)}>
      <Icon name="close" />
      Delete
    </button>
  );
}

/** The list that led to a request, as the reader left it. */
function wayBack(origin: Place): { title: string; href: string } {
  const isList = origin.page === "route" || origin.page === "requests";
  return {
    title: origin.page === "route" ? "Route" : "Requests",
    href: isList ? hrefWith(origin, {}) : href("requests", scopeOf(origin)),
  };
}

function RequestHeading({ selection }: { selection: Selection }): VNode {
  const { answer } = useApi<ProfilesAnswer>(apiUrl("profiles", onlyTerms(selection, ["id"])));
  const mayChange = useCell(role) === "full";
  const request = answer?.profiles.at(0);
  const parent = wayBack(originPlace());
  if (!request) {
    return (
      <div class="request-heading">
        <PageHeading title="Request" parent={parent} />
      </div>
    );
  }
  const { id, kind, labels, route, wall_us, cpu_us, peak_bytes, retained_bytes } = request;
  const around = neighbourhood(request);
  const isHeap = kind === "heap";
  return (
    <div class="request-heading">
      <PageHeading title={`${request.method ?? ""} ${routeName(route)}`.trim()} parent={parent}>
        <a class="button" href={href("route", around)}>
          Open the route
        </a>
        <a class="button" href={href("requests", withTerms(around, { kind }), { ticked: id })}>
          <Icon name="compare" />
          Compare with…
        </a>
        {mayChange && <Pin key={id} request={request} />}
        {mayChange && request.deletable && <Delete request={request} />}
      </PageHeading>
      {isHeap ? (
        <Release.Provider value={labels.release}>
          <SnapshotFacts request={request} />
        </Release.Provider>
      ) : (
        <Facts
          look="inline"
          facts={[
            ["Kind", kind === "trace" ? <Badge tone="accent">Trace</Badge> : <Badge>Sample</Badge>],
            ["Mean of", request.requests > 1 && formatCounted(request.requests, "request")],
            ["Status", (request.failed || !!request.status) && <Outcome request={request} />],
            ["Wall time", wall_us !== null && formatTime(wall_us)],
            ["CPU time", cpu_us !== null && formatTime(cpu_us)],
            ["Peak memory", peak_bytes !== null && formatBytes(peak_bytes)],
            ["Memory kept", retained_bytes !== null && formatBytes(retained_bytes)],
            ["Release", labels.release],
            ["Host", labels.host],
            ["Trace id", request.trace_id],
            ["When", formatMoment(Date.parse(request.time))],
          ]}
        />
      )}
      {request.failed && (
        <Release.Provider value={labels.release}>
          <RequestFailure id={id} />
        </Release.Provider>
      )}
    </div>
  );
}

export function ProfilePage({ place }: { place: Place }): VNode {
  const { selection } = place;
  return (
    <main class="filling">
      {termValue(selection, "id") === undefined ? (
        <PageHeading title="Profile">
          <Select
            label="From"
            value={termValue(selection, "kind") ?? ""}
            choices={kindChoices()}
            onChange={(kind) => setSelection(withTerms(selection, { kind: kind || undefined }))}
          />
          <PageFilters selection={selection} implied="kind" />
        </PageHeading>
      ) : (
        <RequestHeading selection={selection} />
      )}
      <Analysis place={place} />
    </main>
  );
}
