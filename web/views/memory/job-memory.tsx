// The peak memory of each kept job. A worker that leaks draws a rising line of points.

import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import type uPlot from "uplot";
import type { ProfilesAnswer } from "../../lib/fleet-answers";
import { formatBytes, formatCounted, formatMoment } from "../../lib/format";
import { type Selection, withTerms } from "../../lib/selection";
import { withRange } from "../../lib/time-range";
import { Plot, type PlotSetup } from "../charts/plot";
import { apiUrl, useApi } from "../state/api";
import { setSelection } from "../state/navigation";
import { token } from "../state/preferences";

const MOST_JOBS = 1000;
const POWERS_OF_TWO = Array.from({ length: 40 }, (_, power) => 2 ** power);
const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });

function setUp(): PlotSetup {
  const ink = token("chart-1");
  return {
    x: {},
    xAxis: { values: (_plot, ticks) => ticks.map((unixS) => clock.format(unixS * 1000)) },
    yAxis: { incrs: POWERS_OF_TWO, values: (_plot, ticks) => ticks.map(formatBytes) },
    series: [{ stroke: ink, paths: () => null, points: { show: true, size: 4, fill: ink } }],
  };
}

export function JobMemory({ selection }: { selection: Selection }): VNode | null {
  const [pointed, setPointed] = useState<number | undefined>(undefined);
  const url = apiUrl("profiles", withTerms(selection, { type: "job" }), { limit: MOST_JOBS });
  const { answer } = useApi<ProfilesAnswer>(url);
  const jobs = useMemo(() => [...(answer?.profiles ?? [])].reverse(), [answer]);
  const data = useMemo(
    (): uPlot.AlignedData => [
      jobs.map(({ time }) => Date.parse(time) / 1000),
      jobs.map(({ peak_bytes }) => peak_bytes),
    ],
    [jobs],
  );
  const job = pointed === undefined ? undefined : jobs.at(pointed);
  return jobs.length < 2 ? null : (
    <>
      <p class="progress">
        {job
          ? `${formatBytes(job.peak_bytes ?? 0)} on ${job.labels.host}, ${formatMoment(Date.parse(job.time))}`
          : `The worker’s peak memory in each of the last ${formatCounted(jobs.length, "kept job")}`}
      </p>
      <Plot
        label="Memory from job to job"
        heightPx={128}
        data={data}
        setup={setUp}
        onPoint={setPointed}
        onDrag={(fromS, toS) => setSelection(withRange(selection, fromS, toS))}
      />
    </>
  );
}
