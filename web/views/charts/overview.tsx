// The top of the fleet's page and a route's: the trends, and then the rest if there is any data.

import type { ComponentChildren, VNode } from "preact";
import type { HistogramAnswer, SeriesAnswer } from "../../lib/fleet-answers";
import { href } from "../../lib/place";
import type { Selection } from "../../lib/selection";
import { Empty, Loaded } from "../parts/layout";
import { Notes } from "../parts/notes";
import { apiUrl, useApi } from "../state/api";
import { NoData } from "../status/no-data";
import { Trends } from "./trends";

interface OverviewProps {
  selection: Selection;
  children(whole: HistogramAnswer): ComponentChildren;
}

export function Overview({ selection, children }: OverviewProps): VNode {
  const histogram = useApi<HistogramAnswer>(apiUrl("histogram", selection));
  const hasData = histogram.answer?.empty === false;
  const series = useApi<SeriesAnswer>(
    hasData ? apiUrl("series", selection, { fit: 1 }) : undefined,
  );
  const show = (whole: HistogramAnswer) =>
    whole.unanswerable ? (
      <div class="card">
        <Empty answer={whole}>
          <a class="button" href={href("requests", selection)}>
            List the kept requests
          </a>
        </Empty>
      </div>
    ) : whole.empty ? (
      <NoData answer={whole} selection={selection} isAsking={histogram.isLoading} />
    ) : (
      <div class="stacked">
        <Notes of={whole} />
        <Loaded from={series}>
          {(answer) => !answer.empty && <Trends whole={whole} series={answer} />}
        </Loaded>
        {children(whole)}
      </div>
    );
  return <Loaded from={histogram}>{show}</Loaded>;
}
