// The views of one profile, behind tabs. The fleet, a route and a single request all use it.

import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Summary } from "../../lib/answers";
import { formatCounted, formatMoment, formatTime } from "../../lib/format";
import { NO_ZOOM, pipelineOf } from "../../lib/pipeline";
import type { Options, Place } from "../../lib/place";
import { termValue } from "../../lib/selection";
import { Tabs } from "../parts/controls";
import { useShortcuts } from "../state/keys";
import { setOptions } from "../state/navigation";
import { CountersView } from "./counters-view";
import { Downloads } from "./downloads";
import { FlameView, InvertedView } from "./flame-view";
import { FunctionsView } from "./functions-view";
import { ClassesView, HoldersView } from "./heap-views";
import { LinesView } from "./lines-view";
import { PipelineControls } from "./pipeline-controls";
import { QueriesView } from "./queries-view";
import { TimelineView } from "./timeline-view";

/** The first three keys are speedscope's: time order, left heavy and sandwich. */
const VIEWS = [
  { name: "flame", title: "Flame graph", key: "2", View: FlameView },
  { name: "inverted", title: "Inverted", key: "4", View: InvertedView },
  { name: "functions", title: "Functions", key: "3", View: FunctionsView },
  { name: "lines", title: "Lines", key: "7", View: LinesView },
  { name: "timeline", title: "Timeline", key: "1", View: TimelineView },
  { name: "queries", title: "Queries", key: "5", View: QueriesView },
  { name: "counters", title: "Counters", key: "6", View: CountersView },
];

const HEAP_VIEWS = [
  { name: "holders", title: "Holders", key: "1", View: HoldersView },
  { name: "flame", title: "Flame graph", key: "2", View: FlameView },
  { name: "classes", title: "Classes", key: "5", View: ClassesView },
  { name: "functions", title: "Names", key: "3", View: FunctionsView },
];

/** These search the same functions. Each other view has its own things to find. */
const SHARING_A_SEARCH = ["flame", "inverted", "functions"];

/** What a move from one view to another lets go of. */
function clearedBetween(from: string, to: string): Options {
  const keepsSearch = from === to || [from, to].every((name) => SHARING_A_SEARCH.includes(name));
  return keepsSearch ? NO_ZOOM : { ...NO_ZOOM, search: undefined };
}

function describeSource({
  id,
  time,
  requests,
  samples,
  kind,
  unit,
  counters,
  estimate,
}: Summary): string {
  const parts = [
    kind === "heap" && time && `Taken ${formatMoment(Date.parse(time))}`,
    !id && formatCounted(requests, kind === "trace" ? "trace" : "request"),
    kind === "sample" && samples !== null && formatCounted(samples, "sample"),
    id &&
      unit === "us" &&
      counters.hook_us &&
      `The tracer’s ${formatTime(counters.hook_us)} is left out`,
  ];
  return (
    (estimate ? "Estimated means of " : requests > 1 ? "Means of " : "") +
    parts.filter(Boolean).join(", ")
  );
}

interface AnalysisProps {
  place: Place;
  /** A view that the page shows elsewhere. */
  without?: string;
}

export function Analysis({ place, without }: AnalysisProps): VNode {
  const [summary, setSummary] = useState<Summary | undefined>(undefined);
  const isOneRequest = termValue(place.selection, "id") !== undefined;
  const isHeap =
    termValue(place.selection, "kind") === "heap" || (isOneRequest && summary?.kind === "heap");
  const views = (isHeap ? HEAP_VIEWS : VIEWS).filter(
    ({ name }) => name !== without && (isOneRequest || name !== "timeline"),
  );
  const { name, View } = views.find((view) => view.name === place.options.view) ?? views[0];
  const terms = [...place.selection, ...pipelineOf(place.options)];
  useShortcuts(
    Object.fromEntries(
      views.map((view) => [
        view.key,
        () => setOptions({ ...clearedBetween(name, view.name), view: view.name }),
      ]),
    ),
  );

  return (
    <section class="card analysis" aria-label="Profile">
      <header class="tabbed">
        <h2 class="unseen">Profile</h2>
        <Tabs
          label="Views"
          option="view"
          value={name}
          choices={views.map((view) => [view.name, view.title])}
          cleared={(to) => clearedBetween(name, to)}
        />
        <div class="controls">
          {summary && name !== "timeline" && <span class="hint">{describeSource(summary)}</span>}
          <PipelineControls last={summary} />
          {summary && (
            <Downloads terms={terms} requests={summary.requests} isInverted={name === "inverted"} />
          )}
        </div>
      </header>
      <View terms={terms} onSummary={setSummary} />
    </section>
  );
}
