// The answer to "what got slower?" in one line.

import type { VNode } from "preact";
import type { Cause, DiffAnswer, DiffSide, RouteChange } from "../../lib/answers";
import { formatCounted, formatRatio, formatValue } from "../../lib/format";
import { FunctionName, Source } from "../parts/cells";
import { JudgedChange } from "./judged";

function isSlower({ mean, p50, p95 }: RouteChange): boolean {
  return ([mean, p50, p95].find(({ significant }) => significant)?.change_us ?? 0) > 0;
}

/** The worst route's cause, else that of all routes; or for another metric, the first function. */
function findCulprit(diff: DiffAnswer): { cause?: Cause; change?: number; route?: RouteChange } {
  if (diff.metric !== "wall") {
    const row = diff.functions.find(({ self_change }) => self_change > 0);
    return { cause: row && { ...row, us_change: 0, through: null }, change: row?.self_change };
  }
  const route = diff.routes.find(isSlower);
  const cause = (route ?? diff).causes.find(({ us_change }) => us_change > 0);
  return { cause, change: cause?.us_change ?? route?.mean.change_us ?? undefined, route };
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
  const { significant } = cause ?? (route as RouteChange).mean;
  const isSure = route || significant || diff.unit !== "us";
  return (
    <div>
      <dt class="cut">
        {isSure ? "Largest regression" : "Largest increase, which may be noise"}
        {route && cause && diff.routes.length > 1 && `, on ${route.route}`}
        {route && significant === false && cause && ", probably"}
      </dt>
      <dd class="culprit">
        <FunctionName name={cause?.name ?? route?.route ?? ""} />
        <JudgedChange {...{ change, significant }} unit={diff.unit} />
      </dd>
      {cause ? (
        <dd class="culprit">
          <Source file={cause.file} line={cause.line} />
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
  const side = (title: string, { mean, requests, samples }: DiffSide) => (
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
      {side("Before", before)}
      {side("After", after)}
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
