// How long a route's requests take. Dragging across it chooses a band of them.

import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import uPlot from "uplot";
import type { HistogramAnswer } from "../../lib/fleet-answers";
import { formatCount, formatCounted, formatTime } from "../../lib/format";
import { type Band, bandOver } from "../../lib/latency-band";
import { Card } from "../parts/layout";
import { token } from "../state/preferences";
import { Plot, type PlotSetup, WHOLE_STEPS } from "./plot";

interface HistogramProps {
  histogram: HistogramAnswer;
  band: Band | undefined;
  onBand(band: Band): void;
}

export function Histogram({ histogram, band, onBand }: HistogramProps): VNode {
  const { edges_us: edges, counts } = histogram;
  const [pointed, setPointed] = useState<number | undefined>(undefined);
  const data = useMemo((): uPlot.AlignedData => {
    const isChosen = (bucket: number) => {
      const middleUs = (edges[bucket] + edges[bucket + 1]) / 2;
      return !band || (middleUs >= band[0] && middleUs <= band[1]);
    };
    const only = (wanted: boolean) =>
      counts.map((count, bucket) => (count > 0 && isChosen(bucket) === wanted ? count : null));
    return [counts.map((_, bucket) => bucket + 0.5), only(true), only(false)];
  }, [histogram, band?.[0], band?.[1]]);

  const setup = (): PlotSetup => ({
    x: { time: false, range: [0, counts.length] },
    xAxis: { incrs: WHOLE_STEPS, values: (_, ticks) => ticks.map((at) => formatTime(edges[at])) },
    yAxis: { incrs: WHOLE_STEPS, values: (_, ticks) => ticks.map(formatCount) },
    series: ["chart-1", "line-strong"].map((color) => ({
      paths: uPlot.paths.bars?.({ size: [0.85, 60] }),
      fill: token(color),
      width: 0,
      points: { show: false },
    })),
  });

  const hint =
    pointed === undefined || pointed >= counts.length
      ? "Drag across it to list those requests"
      : `${histogram.estimate ? "About " : ""}${formatCounted(counts[pointed], "request")} of ${formatTime(edges[pointed])} – ${formatTime(edges[pointed + 1])}`;
  return (
    <Card title="Latency histogram" hint={hint}>
      <Plot
        label="Requests by latency"
        heightPx={170}
        data={data}
        setup={setup}
        onPoint={setPointed}
        onDrag={(from, to) => onBand(bandOver(edges, from, to))}
      />
    </Card>
  );
}
