// What the server's metrics and counters are called on the page.

import type { Unit } from "./format";

const NAMES = new Map([
  ["wall", "Wall time"],
  ["cpu", "CPU time"],
  ["memory", "Memory kept"],
  ["allocated_bytes", "Bytes allocated"],
  ["wall_us", "Wall time"],
  ["cpu_us", "CPU time"],
  ["response_us", "Response time"],
  ["peak_bytes", "Peak memory"],
  ["retained_bytes", "Memory kept"],
  ["hook_us", "Tracer’s own cost"],
  ["user_calls", "Calls of PHP code"],
  ["internal_calls", "Built-in calls"],
  ["gc_runs", "Garbage collections"],
  ["gc_collected", "Values collected"],
  ["gc_us", "Garbage collection time"],
]);

export function displayName(key: string): string {
  return NAMES.get(key) ?? key.charAt(0).toUpperCase() + key.slice(1).replaceAll("_", " ");
}

export function counterUnit(counter: string): Unit {
  if (counter.endsWith("_us")) {
    return "us";
  }
  return counter.endsWith("_bytes") ? "bytes" : "count";
}
