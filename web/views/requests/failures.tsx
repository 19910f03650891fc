// Why requests failed: each cause, which opens to its stack.

import type { VNode } from "preact";
import { type Cause, causeName, type FailuresAnswer } from "../../lib/failures";
import { formatCount, formatCounted } from "../../lib/format";
import { requestHref } from "../../lib/links";
import type { Selection } from "../../lib/selection";
import { Badge, FunctionName } from "../parts/cells";
import { Card } from "../parts/layout";
import { Stack } from "../parts/stack";
import { apiUrl, useApi } from "../state/api";

interface CauseProps {
  cause: Cause;
  /** Left out for one request. */
  count?: string;
}

function CauseRow({ cause, count }: CauseProps): VNode {
  return (
    <details class="cause">
      <summary>
        {count && <Badge tone="bad">{count}</Badge>}
        <FunctionName name={causeName(cause)} />
        {cause.file && <span class="muted">{`${cause.file}:${cause.line}`}</span>}
      </summary>
      {count && cause.example && (
        <p>
          <a href={requestHref(cause.example)}>Open a request that failed this way</a>
        </p>
      )}
      {cause.stack.length > 0 ? <Stack frames={cause.stack} /> : <p>No stack was seen.</p>}
    </details>
  );
}

/** Nothing, unless some request of the selection failed. */
export function Failures({ selection }: { selection: Selection }): VNode | null {
  const { answer } = useApi<FailuresAnswer>(apiUrl("failures", selection));
  if (!answer?.failed) {
    return null;
  }
  const { failures, failed, requests, unexplained, estimated } = answer;
  return (
    <Card title="Failures" hint={`${formatCount(failed)} of ${formatCounted(requests, "request")}`}>
      <div class="causes">
        {failures.map((cause) => (
          <CauseRow
            key={[cause.kind, cause.class, cause.file, cause.line].join()}
            cause={cause}
            count={`${estimated ? "≈ " : ""}${formatCount(cause.count)}`}
          />
        ))}
        {!!unexplained && <p class="hint">The cause of {formatCount(unexplained)} is not known.</p>}
      </div>
    </Card>
  );
}

export function RequestFailure({ id }: { id: string }): VNode | null {
  const cause = useApi<FailuresAnswer>(apiUrl("failures", [["id", id]])).answer?.failures.at(0);
  return cause ? (
    <section class="card causes" aria-label="Why it failed">
      <CauseRow cause={cause} />
    </section>
  ) : null;
}
