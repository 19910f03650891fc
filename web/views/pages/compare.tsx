// Two selections side by side: requests, releases, hosts or periods.

import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { DiffAnswer } from "../../lib/answers";
import { withRoute } from "../../lib/links";
import { pipelineOf } from "../../lib/pipeline";
import { href, hrefWith, type Place } from "../../lib/place";
import { formatSelection, parseSelection, type Term } from "../../lib/selection";
import { snapRange } from "../../lib/time-range";
import { PipelineControls } from "../analysis/pipeline-controls";
import { FunctionChanges, QueryChanges } from "../compare/change-tables";
import { DiffFlame } from "../compare/diff-flame";
import { RouteChanges } from "../compare/route-changes";
import { ComparePeriods, CompareReleases } from "../compare/shortcuts";
import { Verdict } from "../compare/verdict";
import { FilterBar } from "../filters/filter-bar";
import { Search } from "../parts/controls";
import { Icon } from "../parts/icon";
import { Card, Empty, Loaded, Message, PageHeading } from "../parts/layout";
import { Notes } from "../parts/notes";
import { apiUrl, useApi } from "../state/api";
import { setOptions } from "../state/navigation";

const SIDES = [
  ["before", "Before"],
  ["after", "After"],
] as const;

interface ComparisonProps {
  diff: DiffAnswer;
  terms: readonly Term[];
  routeHref(route: string): string;
}

function Comparison({ diff, terms, routeHref }: ComparisonProps): VNode {
  // A lone route that can't be judged would only repeat the verdict.
  const showsRoutes =
    diff.metric === "wall" &&
    diff.routes.some(({ weight }) => weight > 0) &&
    (diff.routes.length > 1 || diff.latency.significant !== null);
  const changedSpans = useMemo(
    () => diff.spans.filter((span) => span.count_change !== 0 || span.total_us_change !== 0),
    [diff],
  );
  return (
    <div class="stacked">
      <Notes of={diff} />
      <Verdict diff={diff} />
      {showsRoutes && (
        <Card title="Routes" hint="Response times after, and their change. Colour is beyond noise.">
          <RouteChanges routes={diff.routes} hrefOf={routeHref} />
        </Card>
      )}
      {diff.functions.length > 0 && (
        <>
          <Card
            title="Changed functions"
            hint="Per request, worst first. Self is a function’s own cost."
            actions={<Search label="Search changes" option="changes" />}
          >
            <FunctionChanges diff={diff} />
          </Card>
          <section class="card analysis" aria-label="Flame graph of changes">
            <DiffFlame diff={diff} terms={terms} />
          </section>
        </>
      )}
      {changedSpans.length > 0 && (
        <Card title="Changed queries" hint="Per request">
          <QueryChanges spans={changedSpans} />
        </Card>
      )}
    </div>
  );
}

export function ComparePage({ place }: { place: Place }): VNode {
  const { selection, options } = place;
  // Until it is edited, a side is the selection that the reader came with.
  const [before, after] = SIDES.map(([side]) => parseSelection(options[side] ?? "") ?? []).map(
    (terms) => formatSelection(snapRange(terms.length > 0 ? terms : selection)) || "from=-1h",
  );
  const texts = { before, after };
  const terms: Term[] = [...Object.entries(texts), ...pipelineOf(options)];
  const loading = useApi<DiffAnswer>(before === after ? undefined : apiUrl("diff", terms));
  const diff = loading.answer?.empty ? undefined : loading.answer;
  const routeHref = (route: string) => {
    const narrow = (text: string) => formatSelection(withRoute(parseSelection(text) ?? [], route));
    return hrefWith(place, { before: narrow(before), after: narrow(after), span: "" });
  };

  return (
    <main class="compare">
      <PageHeading title="Compare">
        {before !== after && <PipelineControls last={diff} />}
        <button type="button" onClick={() => setOptions({ before: after, after: before })}>
          <Icon name="swap" />
          Swap sides
        </button>
      </PageHeading>
      <div class="sides">
        {SIDES.map(([side, title]) => (
          <fieldset key={side} class="card controls">
            <legend>{title}</legend>
            <FilterBar
              selection={parseSelection(texts[side]) ?? []}
              onChange={(next) =>
                setOptions({ ...texts, [side]: formatSelection(next) || "from=-1h", span: "" })
              }
            />
          </fieldset>
        ))}
      </div>
      {before === after ? (
        <div class="card">
          <Message title="What do you want to compare?">
            <p>Give the two sides above different releases, hosts or times, or start from here.</p>
            <div class="controls">
              <CompareReleases selection={selection} />
              <ComparePeriods selection={selection} />
              <a class="button" href={href("requests", selection)}>
                Tick two requests
              </a>
            </div>
          </Message>
        </div>
      ) : (
        <Loaded from={loading}>
          {(answer) =>
            answer.empty ? (
              <div class="card">
                <Empty answer={answer} />
              </div>
            ) : (
              <Comparison diff={answer} terms={terms} routeHref={routeHref} />
            )
          }
        </Loaded>
      )}
    </main>
  );
}
