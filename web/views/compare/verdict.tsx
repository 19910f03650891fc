// The answer to "what got slower?" in one line.

import type { VNode } from "preact";
import type { Cause, DiffAnswer, DiffSide, RouteChange } from "../../lib/answers";
import { formatCounted, formatRatio, formatValue } from "../../lib/format";
import { FunctionName, Source } from "../parts/cells";
import { JudgedChange } from "./judged";

/** The first significant change of its mean and percentiles, or 0. */
function sureChange({ mean, p50, p95 }: RouteChange): number {
  return [mean, p50, p95].find(({ significant }) => significant)?.change_us ?? 0;
}

/** The worst route's cause, else that of all routes; or for another metric, the first function. */
function findCulprit(diff: DiffAnswer): { cause?: Cause; change?: number; route?: RouteChange } {
  if (diff.metric !== "wall") {
    const row = diff.functions.find(({ self_change }) => self_change > 0);
    return { cause: row && { ...row, us_change: 0, through: null }, change: row?.self_change };
  }
  const route = diff.routes.find((row) => sureChange(row) > 0);
  const cause = (route ?? diff).causes.find(({ us_change }) => us_change > 0);
  return { cause, change: cause?.us_change ?? (route && sureChange(route)), route };
}

function Culprit({ diff }: { diff: DiffAnswer }): VNode {
  const { cause, change, route } = findCulprit(diff);
  if (change === undefined) {
    const isJudged = diff.significant !== null;
    return (
      <div>
        <dt>Largest regression</dt>
        <dd>None</dd>
        <dd class="hint">No route or function grew{isJudged && " by more than noise"}</dd>
      </div>
    );
  }
  const significant = cause ? cause.significant : true;
  const isSure = route || significant || diff.unit !== "us";
  return (
    <div>
      <dt class="cut">
        {isSure ? "Largest regression" : "Largest increase, which may be noise"}
        {route && cause && diff.routes.length > 1 && `, on ${route.route}`}
        {route && significant === false && ", probably"}
      </dt>
      <dd class="culprit">
        <FunctionName name={cause?.name ?? route?.route ?? ""} />
        <JudgedChange {...{ change, significant }} unit={diff.unit} />
      </dd>
      {cause ? (
        <dd class="culprit">
          <Source file={cause.file} line={cause.line} release={diff.after.labels.release} />
          {cause.through && <span class="hint cut">through {cause.through}</span>}
        </dd>
      ) : (
        <dd class="hint">The samples don’t yet show which function it is</dd>
      )}
    </div>
  );
}

export function Verdict({ diff }: { diff: DiffAnswer }): VNode {
  const { before, after, change, unit, significant } = diff;
  const side = (title: string, { mean, samples }: DiffSide, requests: number) => (
    <div>
      <dt>{title}</dt>
      <dd>{formatValue(mean, unit)}</dd>
      <dd class="hint">
        {formatCounted(requests, diff.kind === "trace" ? "trace" : "request")}
        {diff.kind === "sample" && `, ${formatCounted(samples ?? 0, "sample")}`}
      </dd>
    </div>
  );
  return (
    <dl class="card facts tiles verdict">
      {side("Before", before, diff.latency.before)}
      {side("After", after, diff.latency.after)}
      <div>
        <dt>Change{diff.latency.estimated && ", estimated"}</dt>
        <dd>
          <JudgedChange {...{ change, unit, significant }} />
        </dd>
        <dd class="hint">
          {formatRatio(before.mean, after.mean)} per request
          {significant === false && ", not significant"}
        </dd>
      </div>
      <Culprit diff={diff} />
    </dl>
  );
}
