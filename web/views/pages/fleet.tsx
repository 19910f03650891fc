// The first page: what has got worse, how the selection is doing, and which routes take the time.

import type { VNode } from "preact";
import type { Place } from "../../lib/place";
import { Analysis } from "../analysis/analysis";
import { Overview } from "../charts/overview";
import { PageFilters } from "../filters/page-filters";
import { PageHeading } from "../parts/layout";
import { Findings } from "../requests/findings";
import { RoutesTable } from "../requests/routes-table";

export function FleetPage({ place }: { place: Place }): VNode {
  return (
    <main>
      <PageHeading title="Fleet">
        <PageFilters selection={place.selection} />
      </PageHeading>
      <Findings selection={place.selection} />
      <Overview selection={place.selection}>
        {() => (
          <>
            <RoutesTable place={place} />
            <Analysis place={place} />
          </>
        )}
      </Overview>
    </main>
  );
}
