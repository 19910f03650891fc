import type { VNode } from "preact";
import type { Statement } from "../../lib/answers";
import { Badge } from "../parts/cells";

export const KIND_NAMES: Record<Statement["kind"], string> = {
  sql: "SQL",
  http: "HTTP",
  redis: "Redis",
  block: "Block",
};

export function StatementText({ of }: { of: Statement & { n_plus_one: boolean } }): VNode {
  return (
    <span class="statement">
      <Badge>{KIND_NAMES[of.kind]}</Badge>
      {of.n_plus_one && (
        <Badge tone="warning" title="Run five times or more in one request, from one place">
          N+1
        </Badge>
      )}
      <code title={of.text}>{of.text}</code>
    </span>
  );
}
