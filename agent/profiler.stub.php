<?php

/** @generate-class-entries */

/** Starts or resumes tracing. Warns if the script or profiler.enabled has already enabled it. */
function profiler_enable(): void {}

/** Stops tracing, and keeps what was recorded. Warns if tracing is not enabled. */
function profiler_disable(): void {}

/** Sets this request's output file: callgrind, or fleetprof's own format if it ends in .fprof. */
function profiler_output(string $path): void {}

/** Forgets what this request has recorded so far. */
function profiler_reset(): void {}

/** Begins one request in a long-running worker, and ends the one before if it is still open. */
function profiler_begin(string $route): void {}

/** Ends the request that profiler_begin() began. */
function profiler_end(): void {}

/** Names this request. Requests with one name are counted together, so put no ids in it. */
function profiler_route(string $route): void {}

/** Labels this request. Warns if the key is not allowed. */
function profiler_label(string $key, string $value): void {}

/** This request's profile id, for logs; null if it is not being recorded. */
function profiler_id(): ?string {}
