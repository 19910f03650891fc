<?php

/** @generate-class-entries */

namespace {
    /** Starts or resumes tracing. Warns if the script or profiler.enabled has enabled it. */
    function profiler_enable(): void {}

    /** Stops tracing, and keeps what was recorded. Warns if tracing is not enabled. */
    function profiler_disable(): void {}

    /** Sets this request's output file: callgrind, or fleetprof's format if it ends in .fprof. */
    function profiler_output(string $path): void {}

    /** Forgets what this request has recorded so far. */
    function profiler_reset(): void {}

    /**
     * Begins one request in a long-running worker, and ends the one before if it is still open.
     *
     * With a `$method` it is a web request, and otherwise a job. In a fiber or a coroutine it is
     * that one's own, and those that it starts inherit it.
     */
    function profiler_begin(string $route, ?string $method = null): void {}

    /** Ends the request that profiler_begin() began. With a `$status` from 500 it has failed. */
    function profiler_end(?int $status = null): void {}

    /** Names this request. Requests with one name are counted together, so put no ids in it. */
    function profiler_route(string $route): void {}

    /** Labels this request. Warns if the key is not allowed. */
    function profiler_label(string $key, string $value): void {}

    /**
     * Sets the distributed trace that this request is part of, so that `trace_id=` finds it.
     *
     * `$id` is 32 hex digits, or a whole `traceparent`, whose own flag then holds unless `$sampled`
     * is false. Sampled requests are kept. Returns false, and changes nothing, if it is neither.
     */
    function profiler_trace_id(string $id, bool $sampled = true): bool {}

    /** This request's profile id, for logs; null if it is not being recorded. */
    function profiler_id(): ?string {}

    /** Records who holds the memory now. Returns the snapshot's id, or null if none was taken. */
    function profiler_snapshot(): ?string {}

    /**
     * What is recorded so far, by function name, with the most self time first. Empty if nothing is.
     *
     * `share` is the function's own part of all the time, from 0 to 1. Counts and bytes are null in a
     * request that is only sampled.
     *
     * @phpstan-return array<string, array{
     *     name: string, file: string, line: int, share: float, total_share: float,
     *     calls: ?int, resumes: ?int, returns: ?int, throws: ?int,
     *     self_us: float, total_us: float, self_cpu_us: float, total_cpu_us: float,
     *     self_bytes: ?int, total_bytes: ?int, self_samples?: int, total_samples?: int,
     *     self_allocations?: int, total_allocations?: int,
     *     self_allocated_bytes?: int, total_allocated_bytes?: int
     * }>
     */
    function profiler_functions(): array {}

    /**
     * The engine's counters since the request began. `memory_bytes` and `objects` are what is in use.
     *
     * Calls are null unless the request is being traced; allocations also need profiler.allocations.
     *
     * @phpstan-return array{
     *     time_ns: int, cpu_ns: int, user_calls: ?int, internal_calls: ?int,
     *     allocations: ?int, frees: ?int, reallocations: ?int, allocated_bytes: ?int,
     *     memory_bytes: int, peak_bytes: int, objects: int, exceptions: int, files: int,
     *     gc_runs: int, gc_collected: int, gc_ns: int,
     *     queries: ?int, http_calls: ?int
     * }
     */
    function profiler_stats(): array {}

    /**
     * Runs the block once, and returns how much each counter changed. It needs no setting, and nests.
     *
     * `peak_bytes` is how far memory rose above its start. Calls are null with profiler.tracing=0.
     *
     * @phpstan-param callable(): mixed $block
     * @phpstan-return array{
     *     time_ns: int, cpu_ns: int, user_calls: ?int, internal_calls: ?int,
     *     allocations: ?int, frees: ?int, reallocations: ?int, allocated_bytes: ?int,
     *     memory_bytes: int, peak_bytes: int, objects: int, exceptions: int, files: int,
     *     gc_runs: int, gc_collected: int, gc_ns: int,
     *     queries: ?int, http_calls: ?int
     * }
     */
    function profiler_delta(callable $block): array {}
}

namespace Profiler {
    /**
     * Named timers for loops and workers. While a request is recorded, blocks are also spans in it.
     *
     * A unit is "s", "ms", "us" or "percent"; null is the one that the object was made with.
     *
     * @strict-properties
     * @not-serializable
     */
    final class Blocks
    {
        /**
         * Each cycle keeps exp(-1 / $smoothing) of an average; 0 keeps none. With $output, the
         * averages are appended to that file every $period cycles, as a row that gnuplot reads.
         *
         * @phpstan-param 's'|'ms'|'us'|'percent' $unit
         * @throws \ValueError for a negative smoothing, a period under 1 or an unknown unit
         */
        public function __construct(
            float $smoothing = 0,
            ?string $output = null,
            int $period = 1,
            string $unit = "ms",
        ) {}

        /**
         * Starts a run of the block. Blocks may overlap; inside itself, a block is timed once.
         *
         * @throws \ValueError for an empty name
         */
        public function begin(string $name): void {}

        /**
         * Ends a run of the block.
         *
         * @throws \ValueError if the block is not open
         */
        public function end(string $name): void {}

        /** Folds each block's time in this cycle into its average, and starts the next cycle. */
        public function endCycle(): void {}

        /**
         * The block's moving average for one cycle; "percent" is of the average cycle.
         *
         * @phpstan-param 's'|'ms'|'us'|'percent'|null $unit
         * @throws \ValueError for an unknown name or unit
         */
        public function average(string $name, ?string $unit = null): float {}

        /**
         * All the block's time; "percent" is of the time since the object was made.
         *
         * @phpstan-param 's'|'ms'|'us'|'percent'|null $unit
         * @throws \ValueError for an unknown name or unit
         */
        public function total(string $name, ?string $unit = null): float {}

        /**
         * The time since the object was made.
         *
         * @phpstan-param 's'|'ms'|'us'|'percent'|null $unit
         * @throws \ValueError for an unknown unit
         */
        public function elapsed(?string $unit = null): float {}

        /**
         * A table to print, of each block's total, average and runs.
         *
         * @phpstan-param 's'|'ms'|'us'|'percent'|null $unit
         * @throws \ValueError for an unknown unit
         */
        public function summary(?string $unit = null): string {}
    }
}
