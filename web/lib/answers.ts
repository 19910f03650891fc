// What the analysis routes answer. docs/analysis.md is the reference.

import type { Unit } from "./format";

export interface Frame {
  readonly id: string;
  readonly name: string;
  readonly file: string | null;
  readonly line: number | null;
  readonly kind: "user" | "internal" | "file" | "engine";
  readonly package: string;
}

export interface Selected {
  /** Nothing matched, and the answer may have no other fields. */
  readonly empty?: boolean;
  /** There is no true figure, and the notes say why. The answer is `empty` too. */
  readonly unanswerable?: boolean;
  /** `null` if the answer is exact. */
  readonly estimate?: { readonly sample_size: number } | null;
  /** The range that was really covered. */
  readonly from?: string;
  readonly to?: string;
  readonly notes: readonly string[];
}

export interface Measured extends Selected {
  readonly kind: "sample" | "trace" | "heap";
  readonly metric: string;
  readonly unit: Unit;
  readonly metrics: readonly string[];
  readonly truncated: boolean;
}

export interface Failure {
  readonly kind: string;
  readonly class: string | null;
  readonly file: string | null;
  readonly line: number | null;
  /** The outermost call first. */
  readonly stack: readonly Frame[];
}

/** The fields of every answer. */
export interface Summary extends Measured {
  /** Of one request that failed, or of a heap snapshot at the memory limit. */
  readonly failure: Failure | null;
  readonly requests: number;
  readonly samples: number | null;
  readonly sum: number;
  readonly id: string | null;
  readonly time: string | null;
  readonly method: string | null;
  readonly status: number | null;
  readonly labels: Readonly<Record<string, string | undefined>>;
  readonly counters: Readonly<Record<string, number | undefined>>;
  readonly flags: readonly string[];
}

export interface TreeShape {
  readonly frames: readonly Frame[];
  readonly parent: readonly number[];
  readonly frame: readonly number[];
  readonly key: readonly number[];
}

export interface TreeValues {
  readonly self: readonly number[];
  readonly total: readonly number[];
  readonly pruned: readonly number[];
  readonly calls: readonly number[] | null;
}

export interface FlameAnswer extends Summary, TreeShape, TreeValues {}

export interface FunctionRow extends Frame {
  readonly self: number;
  readonly total: number;
  readonly calls: number | null;
  readonly self_cpu_us: number | null;
  readonly self_bytes: number | null;
}

export interface FunctionsAnswer extends Summary {
  readonly functions: readonly FunctionRow[];
}

export interface Edge extends Frame {
  readonly total: number;
  readonly calls: number | null;
}

export interface CallersAnswer extends Summary {
  readonly function: Edge & { readonly self: number };
  readonly callers: readonly Edge[];
  readonly callees: readonly Edge[];
}

export interface LineRow {
  readonly file: string;
  readonly line: number;
  readonly function: string;
  readonly function_id: string;
  /** A trace does not know it. */
  readonly self: number | null;
  readonly built_in: number;
  readonly total: number;
  readonly callees: readonly Edge[];
}

export interface LinesAnswer extends Summary {
  readonly lines: readonly LineRow[];
  readonly line_count: number;
  readonly unplaced: number;
  readonly function?: (Frame & { readonly total: number }) | null;
}

export interface Statement {
  readonly kind: string;
  readonly text: string;
  readonly caller: string | null;
}

export interface SpanRow extends Statement {
  readonly count: number;
  readonly total_us: number;
  readonly most_in_request: number;
  readonly n_plus_one: boolean;
  readonly caller_file: string | null;
  readonly caller_line: number | null;
  readonly stack: readonly string[];
  readonly stack_frames: readonly Pick<Frame, "name" | "file" | "line">[];
}

export interface SpansAnswer extends Summary {
  readonly spans: readonly SpanRow[];
}

export interface TimedSpan extends Statement {
  readonly start_us: number;
  readonly wall_us: number;
  /** Over 1 where close runs were joined; `wall_us` then includes the gaps between them. */
  readonly runs: number;
  readonly busy_us: number;
}

export interface TimelineAnswer extends Summary {
  readonly frames: readonly Frame[];
  readonly duration_us: number;
  readonly calls: Readonly<Record<"start_us" | "wall_us" | "depth" | "frame", readonly number[]>>;
  readonly spans: readonly TimedSpan[];
}

type Presence = "both" | "added" | "removed";

export interface Judged {
  /** Whether it is beyond noise; `null` if that can't be told. */
  readonly significant: boolean | null;
}

export interface FigureChange extends Judged {
  readonly before_us: number | null;
  readonly after_us: number | null;
  readonly change_us: number | null;
}

export interface LatencyChange extends Judged, Record<"mean" | "p50" | "p95", FigureChange> {
  /** Requests. */
  readonly before: number;
  readonly after: number;
  readonly estimated: boolean;
}

export interface Cause extends Frame, Judged {
  readonly us_change: number;
  readonly through: string | null;
}

export interface RouteChange extends LatencyChange {
  readonly route: string;
  readonly weight: number;
  readonly causes: readonly Cause[];
}

export interface FunctionChange extends Frame, Judged {
  readonly status: Presence;
  readonly self_before: number;
  readonly self_after: number;
  readonly self_change: number;
  readonly total_change: number;
  readonly calls_change: number | null;
  readonly caller?: string;
  readonly is_cause?: true;
}

export interface SpanChange extends Statement, Judged {
  readonly status: Presence;
  readonly n_plus_one: boolean;
  readonly count_before: number;
  readonly count_after: number;
  readonly count_change: number;
  readonly total_us_change: number;
}

export interface DiffSide extends Summary {
  readonly mean: number;
}

export interface DiffAnswer extends Measured, Judged {
  readonly before: DiffSide;
  readonly after: DiffSide;
  readonly change: number;
  readonly latency: LatencyChange;
  readonly routes: readonly RouteChange[];
  readonly causes: readonly Cause[];
  readonly functions: readonly FunctionChange[];
  readonly tree: TreeShape & { readonly before: TreeValues; readonly after: TreeValues };
  readonly spans: readonly SpanChange[];
}

/** Answers hold sums; the views show means. */
export function perRequest(summary: Summary, sum: number): number {
  return sum / Math.max(1, summary.requests);
}

/** Memory is a net change: its parts can be far larger than their sum, and so have no shares. */
export function hasShares({ metric }: Measured): boolean {
  return metric !== "memory";
}
