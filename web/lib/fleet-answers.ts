// What the routes about requests and the collector answer. docs/http-api.md is the reference.

import type { Failure, Selected } from "./answers";
import type { Unit } from "./format";

export type Role = "full" | "trace" | "read" | "ingest" | null;

type Labels = Readonly<Record<string, string | undefined>>;
type Counts = Readonly<Record<string, number>>;

export interface KeptRequest {
  /** The id of the trace request that it answers. */
  readonly order: string | null;
  readonly id: string;
  readonly kind: "sample" | "trace" | "heap";
  readonly time: string;
  readonly route: string | null;
  readonly method: string | null;
  readonly status: number | null;
  readonly failed: boolean;
  readonly failure: Omit<Failure, "stack"> | null;
  readonly trace_id: string | null;
  readonly pinned: boolean;
  readonly deletable: boolean;
  /** Over 1 for an imported merge, whose figures are means. */
  readonly requests: number;
  readonly wall_us: number | null;
  readonly response_us: number | null;
  readonly cpu_us: number | null;
  readonly peak_bytes: number | null;
  readonly retained_bytes: number | null;
  readonly labels: Labels;
}

export interface ProfilesAnswer extends Selected {
  readonly profiles: readonly KeptRequest[];
  readonly next_offset: number | null;
}

/** The figures that have a margin in an estimate. */
export type Estimable = "requests" | "errors" | "p50_us" | "p95_us" | "p99_us" | "mean_us";

/** Any set of requests. */
export interface Group {
  readonly requests: number;
  readonly errors: number;
  readonly p50_us: number | null;
  readonly p95_us: number | null;
  readonly p99_us: number | null;
  readonly mean_us: number | null;
  readonly mean_wall_us: number | null;
  readonly mean_peak_bytes: number | null;
  readonly mean_retained_bytes: number | null;
  readonly total_us: number | null;
  /** Only in an estimate. */
  readonly margins?: Readonly<Record<Estimable, number | null>>;
  readonly first_seen: string;
  readonly last_seen: string;
}

export interface RouteRow extends Group {
  readonly route: string;
}

export interface RoutesAnswer extends Selected {
  readonly routes: readonly RouteRow[];
}

export interface LabelValue extends Group {
  readonly value: string;
}

export interface LabelsAnswer extends Selected {
  readonly labels: Readonly<Record<string, readonly LabelValue[] | undefined>>;
}

/** One function's or span's means for a request, in each step. */
export interface CostSeries extends Pick<Selected, "estimate"> {
  readonly name: string | null;
  readonly unit: Unit;
  readonly mean_total: (number | null)[];
  readonly mean_self: (number | null)[];
  readonly mean_calls: (number | null)[];
  readonly margin?: (number | null)[];
}

export interface SeriesAnswer extends Selected {
  readonly step_s: number;
  readonly time: number[];
  readonly covered_s: number[];
  readonly requests: number[];
  readonly errors: number[];
  readonly p50_us: (number | null)[];
  readonly p95_us: (number | null)[];
  readonly p99_us: (number | null)[];
  readonly margins?: Readonly<Record<Estimable, (number | null)[]>>;
  readonly releases: readonly (Group & {
    readonly release: string;
    readonly began: string | null;
  })[];
  readonly cost?: CostSeries;
}

export interface HistogramAnswer extends Selected, Group {
  readonly edges_us: readonly number[];
  readonly counts: number[];
}

export interface Agent {
  readonly pid: number;
  readonly labels: Labels;
  readonly transport: string;
  readonly state: string;
  readonly paused: boolean;
  readonly last_seen: string;
  readonly received: number;
  readonly dropped: number;
}

export interface Relay {
  readonly host: string;
  readonly state: string;
  readonly last_seen: string;
  readonly spooled: number;
}

export interface Store {
  readonly backend: string;
  readonly bytes: number | null;
  readonly max_bytes: number | null;
  readonly request_bytes: number | null;
  readonly journal_bytes: number | null;
  readonly rollup_bytes: Counts;
  readonly free_disk_bytes: number | null;
  readonly retain_s: number | null;
  readonly oldest: string | null;
  readonly kept: number;
  readonly damaged_rows: number;
  readonly problem: string | null;
}

export interface Change {
  readonly time: string;
  readonly token: string;
  readonly user: string | null;
  readonly action: string;
  readonly parameters: string | null;
  readonly failed: boolean;
}

/** Or a resume. */
export interface Pause {
  readonly selection: string;
  readonly paused: boolean;
}

export interface StatusAnswer {
  /** The one app that the token may see. */
  readonly app: string | null;
  readonly version: string;
  readonly started: string;
  readonly now: string;
  readonly socket: string | null;
  readonly udp: string | null;
  /** `extension` is null where PHP loads it already. */
  readonly setup: { readonly extension: string | null; readonly socket_is_private: boolean };
  readonly received: number;
  readonly uploaded: number;
  readonly dropped: number;
  readonly dropped_by_cause: Counts;
  readonly rejected?: number;
  readonly rejected_by_cause?: Counts;
  readonly agents_connected: number;
  readonly agents_lost: number;
  readonly fault: string | null;
  readonly agents: readonly Agent[];
  readonly agents_left_out: number;
  readonly relays: readonly Relay[];
  readonly pauses: readonly Pause[];
  readonly store: Store | null;
}

export interface TraceOrder {
  readonly expires: string;
  readonly id: string;
  readonly agents: number;
  readonly unreachable: number;
}
