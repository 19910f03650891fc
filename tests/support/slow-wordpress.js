// Releases of WordPress with a delay of a known size in one function.

import assert from "node:assert/strict";
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { median } from "./figures.js";
import { tempDir } from "./paths.js";
import { startCgi } from "./php-servers.js";

/**
 * A loop that calls nothing, so that its time is its function's own. Its result is kept, or
 * opcache would take the arithmetic out.
 */
const spin = (turns) =>
  `for ($i = 0, $x = 1; $i < ${Math.round(turns)}; $i++) { $x = $x * 7 % 1009; } $GLOBALS['spun'] = $x;`;

/** The script of a copy of the site, in another folder as a real release is, with `code` added to a function. */
export function deployWordpress(site, { file, name }, code) {
  const root = tempDir();
  cpSync(site.root, root, { recursive: true });
  const source = readFileSync(join(root, file), "utf8");
  const opening = `function ${name}() {`;
  assert.ok(source.includes(opening));
  writeFileSync(
    join(root, file),
    source.replace(opening, () => `${opening} ${code}`),
  );
  return join(root, "index.php");
}

/** The code that takes a `share` of a request, each timed at its quickest on one worker. */
export async function sizeDelay(scope, site, share, uri = "/") {
  const turns = 100_000;
  const timed = join(
    tempDir({
      "spin.php": `<?php function f() { ${spin(turns)} }
        $start = hrtime(true); f(); echo (hrtime(true) - $start) / 1e6;`,
    }),
    "spin.php",
  );
  const worker = await startCgi(scope, { profiler: false });
  const cpuMs = () =>
    Number.parseInt(readFileSync(`/proc/${worker.pid}/schedstat`, "utf8"), 10) / 1e6;
  const cpuTimesMs = [];
  let [pageMs, spinMs] = [Infinity, Infinity];
  for (let round = 0; round < 100; round++) {
    const [start, startCpuMs] = [performance.now(), cpuMs()];
    await worker.request(site.script, { uri });
    pageMs = Math.min(pageMs, performance.now() - start);
    cpuTimesMs.push(cpuMs() - startCpuMs);
    spinMs = Math.min(spinMs, Number((await worker.request(timed)).body));
  }
  // On a busy machine no page runs unbroken, and its CPU time says more.
  pageMs = Math.min(pageMs, 1.1 * median(cpuTimesMs));
  return spin((turns * share * pageMs) / spinMs);
}
