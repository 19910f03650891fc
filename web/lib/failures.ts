// Why requests failed, and finding a request by any of its ids.

import type { Failure, Selected } from "./answers";
import { schema } from "./schema";

export interface Cause extends Failure {
  readonly count: number;
  /** The id of a kept request that had this cause. */
  readonly example: string | null;
}

export interface FailuresAnswer extends Selected {
  readonly failures: readonly Cause[];
  readonly requests: number;
  readonly failed: number;
  readonly unexplained: number | null;
  readonly estimated: boolean;
}

/** The exception's class, or else the kind. */
export function causeName(failure: Omit<Failure, "stack">): string {
  return failure.class ?? schema.failure_kinds[failure.kind]?.title ?? failure.kind;
}

/** The id in what was pasted: a profile id, a trace id, or a whole `traceparent` header. */
export function pastedId(text: string): string | undefined {
  return /(?<![0-9a-f])[0-9a-f]{32}(?![0-9a-f])/.exec(text.toLowerCase())?.[0];
}
