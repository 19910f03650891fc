// The PHP setups that the agent's benchmark compares with a bare worker.

import { peer, tempDir, tempFile } from "../../support/index.js";

const EVERY_BUILD = ["8.2", "8.4", "jit", "zts"];

/** Wall-clock samples, folded into stacks but sent nowhere. */
function excimer(periodMs) {
  const code = `(function () {
    $profiler = new ExcimerProfiler();
    $profiler->setPeriod(${periodMs / 1000});
    $profiler->start();
    register_shutdown_function(function () use ($profiler) {
      $profiler->stop();
      $profiler->getLog()->formatCollapsed();
    });
  })();`;
  return { peer: "excimer", code };
}

/** Time and memory. Which of its two clocks is faster depends on the machine, so both run. */
function tideways(rdtsc) {
  const code = `tideways_xhprof_enable(TIDEWAYS_XHPROF_FLAGS_MEMORY_MU);
    register_shutdown_function('tideways_xhprof_disable');`;
  return { peer: "tideways_xhprof", code, ini: { "tideways_xhprof.clock_use_rdtsc": rdtsc } };
}

const XDEBUG = {
  peer: "xdebug",
  ini: { "xdebug.mode": "profile", "xdebug.output_dir": tempDir(), "xdebug.use_compression": 0 },
  oneRoundIn: 8,
};

/**
 * Variants of one `group` run side by side, against one bare worker. `builds` are those on which a
 * variant runs unless it is asked for by name. Ours `ships` to a collector, or has none.
 */
export const VARIANTS = {
  idle: { group: "sampled", builds: EVERY_BUILD, ours: true },
  "always-on": { group: "sampled", builds: EVERY_BUILD, ours: true, ships: true },
  excimer: { group: "sampled", builds: EVERY_BUILD, ...excimer(10) },
  noise: { group: "sampled", builds: [] },
  trace: {
    group: "traced",
    builds: ["8.2", "8.4", "jit"],
    ours: true,
    ships: true,
    ini: { "profiler.enabled": 1 },
  },
  tideways: { group: "traced", builds: ["8.2"], ...tideways(0) },
  "tideways-rdtsc": { group: "traced", builds: ["8.2"], ...tideways(1) },
  xdebug: { group: "traced", builds: ["8.4"], ...XDEBUG },
  "1ms": {
    group: "1ms",
    builds: ["8.4"],
    ours: true,
    ships: true,
    ini: { "profiler.sample_ms": 1 },
  },
  "excimer-1ms": { group: "1ms", builds: ["8.4"], ...excimer(1) },
};

/** The options of a worker that runs `variant`, from those of the `bare` one. */
export async function setupOf(bare, variant = {}) {
  const { code = "", ours = false, path, oneRoundIn } = variant;
  // Every setup prepends a file, because the peers need one to start them.
  const prepend = tempFile("prepend.php", `<?php ${code}`);
  const ini = { ...bare.ini, auto_prepend_file: prepend, ...variant.ini };
  const other = path ?? (variant.peer && (await peer(variant.peer, bare.build)));
  const kind = variant.peer === "xdebug" ? "zendExtensions" : "extensions";
  return { ...bare, ini, oneRoundIn, profiler: ours && !path, [kind]: other ? [other] : [] };
}
