import type { VNode } from "preact";
import type { Place } from "../../lib/place";
import { PageFilters } from "../filters/page-filters";
import { PageHeading } from "../parts/layout";
import { RequestList } from "../requests/request-list";

export function RequestsPage({ place }: { place: Place }): VNode {
  return (
    <main class="filling">
      <PageHeading title="Requests">
        <PageFilters selection={place.selection} />
      </PageHeading>
      <RequestList place={place} initial="latest" />
    </main>
  );
}
