// The manual's table of limits is the header's.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { root } from "../support/index.js";

const UNITS = { "": 1, bytes: 1, KB: 2 ** 10, MB: 2 ** 20, GB: 2 ** 30, ms: 1, s: 1, days: 86_400 };

function matches(path, pattern) {
  return [...readFileSync(join(root, path), "utf8").matchAll(pattern)];
}

/** A product, perhaps shifted: (7 * 24) or (64U << 20). */
function evaluate(expression) {
  const [product, shift = 0] = expression.replace(/[()UL]/g, "").split("<<");
  return product.split("*").reduce((a, b) => a * b, 1) * 2 ** shift;
}

test("docs/limits.md has every limit of proto/limits.h, with its value", () => {
  const defined = matches("proto/limits.h", /^#define FP_MAX_(\w+) +([^/\n]+)/gm).map(
    ([, name, expression]) => [name, evaluate(expression)],
  );
  const documented = matches("docs/limits.md", /\| ([\d,]+) ?(\w*) \| .* \| `(\w+)` \|$/gm).map(
    ([, number, unit, name]) => [name, number.replaceAll(",", "") * UNITS[unit]],
  );
  assert.ok(defined.length > 0);
  assert.deepEqual(Object.fromEntries(documented), Object.fromEntries(defined));
});
