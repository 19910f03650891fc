// The answer to "what got slower?" in one line.

import type { VNode } from "preact";
import type { DiffAnswer, DiffSide } from "../../lib/answers";
import { formatChange, formatCounted, formatRatio, formatValue } from "../../lib/format";
import { Change, changeClass, FunctionName, Source } from "../parts/cells";

function Culprit({ diff }: { diff: DiffAnswer }): VNode {
  const isJudged = diff.functions.some(({ significant }) => significant !== null);
  const worst = diff.functions.find((row) => row.self_change > 0 && (row.significant || !isJudged));
  if (!worst) {
    return (
      <div>
        <dt>Largest regression</dt>
        <dd>None</dd>
        <dd class="hint">No function’s own cost grew{isJudged && " by more than noise"}</dd>
      </div>
    );
  }
  return (
    <div>
      <dt>{isJudged ? "Largest regression" : "Largest increase, which may be noise"}</dt>
      <dd class="culprit">
        <FunctionName name={worst.name} />
        <Change change={worst.self_change} unit={diff.unit} />
      </dd>
      <dd>
        <Source file={worst.file} line={worst.line} />
      </dd>
    </div>
  );
}

export function Verdict({ diff }: { diff: DiffAnswer }): VNode {
  const { before, after, change, unit } = diff;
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
        <dt>Change</dt>
        <dd class={changeClass(change)}>{formatChange(change, unit)}</dd>
        <dd class="hint">{formatRatio(before.mean, after.mean)} per request</dd>
      </div>
      <Culprit diff={diff} />
    </dl>
  );
}
