// The engine's counters and the labels of a profile.

import type { VNode } from "preact";
import { perRequest, type Summary } from "../../lib/answers";
import { formatValue } from "../../lib/format";
import { displayName, schema } from "../../lib/schema";
import { type Fact, Facts } from "../parts/layout";
import { apiUrl } from "../state/api";
import { Report, type ViewProps } from "./report";

/** Counters of requests, which have no mean. */
const TALLIES = ["requests", "errors"];

function Counters({ summary }: { summary: Summary }): VNode {
  const counters = Object.entries(summary.counters).map(
    ([name, sum = 0]): Fact => [
      displayName(name),
      formatValue(
        TALLIES.includes(name) ? sum : perRequest(summary, sum),
        schema.counters[name]?.unit ?? "count",
      ),
    ],
  );
  const labels: Fact[] = [...Object.entries(summary.labels), ["id", summary.id]];
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it
    <section class="sheet" aria-label="Counters" tabIndex={0}>
      <Facts look="tiles" facts={counters} />
      <h3>{summary.id ? "Labels" : "Labels that all the requests share"}</h3>
      <Facts look="rows" facts={labels} />
    </section>
  );
}

export function CountersView({ terms, onSummary }: ViewProps): VNode {
  return (
    <Report url={apiUrl("functions", terms, { limit: 1 })} onSummary={onSummary}>
      {(summary) => <Counters summary={summary} />}
    </Report>
  );
}
