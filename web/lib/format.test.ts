import assert from "node:assert/strict";
import { test } from "node:test";
import {
  formatAgo,
  formatBytes,
  formatChange,
  formatCount,
  formatCounted,
  formatRatio,
  formatShare,
  formatTime,
} from "./format";

function table(name, format, rows) {
  test(name, () => {
    for (const row of rows) {
      assert.equal(format(...row.slice(0, -1)), row.at(-1));
    }
  });
}

table("times take the unit that fits, after rounding", formatTime, [
  [0, "0"],
  [0.25, "0.25 µs"],
  [999.4, "999 µs"],
  [999.6, "1 ms"],
  [27_049, "27 ms"],
  [59_990_000, "1 min"],
  [5_400_000_000, "1.5 h"],
  [-1500, "−1.5 ms"],
]);

table("sizes are binary and may be negative", formatBytes, [
  [0, "0 B"],
  [-0.2, "0 B"],
  [1023, "1023 B"],
  [1024, "1 KB"],
  [-3 * 2 ** 20, "−3 MB"],
]);

table("counts are exact until they are huge", formatCount, [
  [0.004, "0.004"],
  [2.5, "2.5"],
  [227_311, "227,311"],
  [-1200, "−1,200"],
  [12_345_678, "12.3M"],
]);

table("a share that is not zero never reads as zero", formatShare, [
  [0, 10, "0%"],
  [1, 1e6, "<0.1%"],
  [1, 3, "33.3%"],
  [-1, 4, "−25.0%"],
  [5, 5, "100%"],
  [5, 0, "–"],
]);

table("ratios", formatRatio, [
  [100, 105, "+5.0%"],
  [100, 50, "−50%"],
  [100, 100.01, "0%"],
  [10, 45, "4.5×"],
  [0, 3, "new"],
  [-5, 3, "–"],
]);

table("changes have a sign", formatChange, [
  [1350, "us", "+1.35 ms"],
  [-2, "count", "−2"],
  [0, "bytes", "0 B"],
]);

table("nouns agree with their number", formatCounted, [
  [1, "trace", "1 trace"],
  [2, "query", "queries", "2 queries"],
]);

table("a time in the future is just now", formatAgo, [
  [5000, 0, "just now"],
  [0, 125_000, "2 min ago"],
]);
