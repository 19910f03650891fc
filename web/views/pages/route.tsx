// One route: its latencies, requests, profile and queries.

import type { VNode } from "preact";
import { parseBand } from "../../lib/latency-band";
import { routeTitle, scopeOf } from "../../lib/links";
import { href, type Place } from "../../lib/place";
import { Analysis } from "../analysis/analysis";
import { QueriesView } from "../analysis/queries-view";
import { Histogram } from "../charts/histogram";
import { Overview } from "../charts/overview";
import { CompareReleases } from "../compare/shortcuts";
import { PageFilters } from "../filters/page-filters";
import { RouteMemory } from "../memory/route-memory";
import { Card, PageHeading } from "../parts/layout";
import { Failures } from "../requests/failures";
import { RequestList } from "../requests/request-list";
import { TraceNext } from "../requests/trace-next";
import { setOptions } from "../state/navigation";

export function RoutePage({ place }: { place: Place }): VNode {
  const { selection, options } = place;
  const parent = { title: "Fleet", href: href("fleet", scopeOf(place)) };
  return (
    <main class="route">
      <PageHeading title={routeTitle(selection)} parent={parent}>
        <CompareReleases selection={selection} />
        <PageFilters selection={selection} implied="route" />
      </PageHeading>
      <Overview selection={selection}>
        {(histogram) => (
          <>
            <Failures selection={selection} />
            <Analysis place={place} without="queries" />
            <Card title="Queries" hint="Per request">
              <QueriesView terms={selection} searchOption="queries" />
            </Card>
            <div class="pair">
              <Histogram
                histogram={histogram}
                band={parseBand(options.band)}
                onBand={(band) => setOptions({ band: band.join(","), offset: undefined })}
              />
              <TraceNext place={place} />
            </div>
            <RouteMemory place={place} />
            <RequestList place={place} initial="slowest" />
          </>
        )}
      </Overview>
    </main>
  );
}
