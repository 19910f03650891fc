// The kept requests of a selection, in the order that the reader chooses, a page at a time.

import type { VNode } from "preact";
import type { HistogramAnswer, ProfilesAnswer } from "../../lib/fleet-answers";
import { formatCount, formatCounted, formatTime } from "../../lib/format";
import { parseBand } from "../../lib/latency-band";
import { hrefWith, type Place } from "../../lib/place";
import { withTerms } from "../../lib/selection";
import { Chip, Tabs } from "../parts/controls";
import { Empty, Loaded } from "../parts/layout";
import { apiUrl, useApi } from "../state/api";
import { setOptions } from "../state/navigation";
import { RequestTable } from "./request-table";
import { CompareTicked } from "./ticks";

const PAGE_ROWS = 200;

interface List {
  readonly title: string;
  readonly terms: Readonly<Record<string, string>>;
}

const LISTS = new Map<string, List>([
  ["latest", { title: "Latest", terms: {} }],
  ["slowest", { title: "Slowest", terms: { sort: "latency" } }],
  ["failed", { title: "Failed", terms: { failed: "1" } }],
  ["memory", { title: "Most memory kept", terms: { sort: "retained" } }],
  ["traces", { title: "Traces", terms: { kind: "trace" } }],
  ["pinned", { title: "Pinned", terms: { pinned: "1", from: "0" } }],
]);

/** Most requests are only counted, so a list must not pass for all of them. */
function describePart(
  list: ProfilesAnswer,
  offset: number,
  all: HistogramAnswer | undefined,
): string {
  const end = offset + list.profiles.length;
  const isWhole = offset === 0 && list.next_offset === null;
  const kept = isWhole
    ? formatCounted(end, "kept request")
    : `Kept requests ${formatCount(offset + 1)} – ${formatCount(end)}`;
  if (all?.unanswerable) {
    return `${kept}. Only some requests are kept whole.`;
  }
  return all && all.requests > end
    ? `${kept}, of ${all.estimate ? "about " : ""}${formatCount(all.requests)} that ran`
    : kept;
}

export function RequestList({ place, initial }: { place: Place; initial: string }): VNode {
  const name = place.options.list ?? initial;
  const offset = Number(place.options.offset) || 0;
  const band = parseBand(place.options.band);
  const selection = withTerms(place.selection, {
    ...LISTS.get(name)?.terms,
    ...(band && { min_ms: `${band[0] / 1000}`, max_ms: `${band[1] / 1000}` }),
  });
  const loading = useApi<ProfilesAnswer>(
    apiUrl("profiles", selection, { limit: PAGE_ROWS, offset }),
  );
  const all = useApi<HistogramAnswer>(
    apiUrl("histogram", withTerms(selection, { sort: undefined })),
  );

  const pageLink = (text: string, to: number) => (
    <a class="button" href={hrefWith(place, { offset: to > 0 ? `${to}` : undefined })}>
      {text}
    </a>
  );
  const show = (answer: ProfilesAnswer) =>
    answer.profiles.length === 0 ? (
      <Empty answer={answer} />
    ) : (
      <>
        <RequestTable key={`${name} ${offset}`} label="Requests" rows={answer.profiles} />
        <footer class="controls">
          <span class="hint">
            {describePart(answer, offset, all.isLoading ? undefined : all.answer)}
          </span>
          {offset > 0 && pageLink("Previous", offset - PAGE_ROWS)}
          {answer.next_offset !== null && pageLink("Next", answer.next_offset)}
        </footer>
      </>
    );

  return (
    <section class="card request-list" aria-label="Kept requests">
      <header class="tabbed">
        <h2 class="unseen">Kept requests</h2>
        <Tabs
          label="Lists of requests"
          option="list"
          value={name}
          choices={[...LISTS].map(([key, { title }]) => [key, title])}
          cleared={() => ({ offset: undefined })}
        />
        <div class="controls">
          {band && (
            <Chip
              text={band.map(formatTime).join(" – ")}
              onRemove={() => setOptions({ band: undefined, offset: undefined })}
            />
          )}
          {loading.answer && <CompareTicked rows={loading.answer.profiles} />}
        </div>
      </header>
      <Loaded from={loading}>{show}</Loaded>
    </section>
  );
}
