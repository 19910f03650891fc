// The answer of /api/running.

import type { Frame } from "./answers";

/** Where a request is. A frame's line is the one that it is running. */
interface Position {
  /** The same for all requests with this stack and span. */
  readonly group: string;
  readonly stack: readonly Frame[];
  readonly span: string | null;
  readonly span_kind: string | null;
}

export interface RunningRequest extends Position {
  readonly id: string;
  readonly route: string;
  readonly method: string;
  readonly labels: Readonly<Record<string, string | undefined>>;
  readonly pid: number;
  readonly age_us: number;
  readonly blocked: boolean;
}

export interface RunningGroup extends Position {
  readonly count: number;
  readonly oldest_us: number;
  readonly routes: readonly string[];
}

export interface RunningHost {
  readonly host: string;
  readonly workers: number;
  readonly busy: number;
  readonly running: number;
}

export interface RunningAnswer {
  readonly running_count: number;
  readonly group_count: number;
  readonly running: readonly RunningRequest[];
  readonly groups: readonly RunningGroup[];
  readonly hosts: readonly RunningHost[];
}
