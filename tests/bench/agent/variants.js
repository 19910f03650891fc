// The PHP setups that the agent's benchmark compares.

import { extensionPath, JIT, peer, tempDir, tempFile } from "../../support/index.js";

/** Every setup prepends a file, because the peers need one to start them. */
function variant(name, { code = "", ini, ...options }) {
  const prepend = tempFile("prepend.php", `<?php ${code}`);
  return { name, profiler: false, ...options, ini: { auto_prepend_file: prepend, ...ini } };
}

export function bare(name = "bare") {
  return variant(name, {});
}

export function ours(name, ini = {}, path = extensionPath) {
  return variant(name, { extensions: [path], ini });
}

/** Time and memory. Which of its two clocks is faster depends on the machine, so both run. */
export async function tideways() {
  const extensions = [await peer("tideways_xhprof")];
  const code = `tideways_xhprof_enable(TIDEWAYS_XHPROF_FLAGS_MEMORY_MU);
    register_shutdown_function('tideways_xhprof_disable');`;
  return [0, 1].map((rdtsc) =>
    variant(`tideways${rdtsc}`, {
      extensions,
      code,
      ini: { "tideways_xhprof.clock_use_rdtsc": rdtsc },
    }),
  );
}

export async function idleTideways() {
  return variant("tideways", { extensions: [await peer("tideways_xhprof")] });
}

export async function xdebug() {
  return variant("xdebug", {
    zendExtensions: [await peer("xdebug")],
    ini: { "xdebug.mode": "profile", "xdebug.output_dir": tempDir(), "xdebug.use_compression": 0 },
    warmUpTurns: 2,
    oneRoundIn: 10,
  });
}

/** Wall-clock samples each millisecond, folded into stacks but sent nowhere. */
export async function excimer() {
  return variant("excimer", {
    extensions: [await peer("excimer")],
    code: `(function () {
      $profiler = new ExcimerProfiler();
      $profiler->setPeriod(0.001);
      $profiler->start();
      register_shutdown_function(function () use ($profiler) {
        $profiler->stop();
        $profiler->getLog()->formatCollapsed();
      });
    })();`,
  });
}

export function withJit(setup) {
  return { ...setup, ini: { ...setup.ini, ...JIT }, warmUpTurns: 12 };
}
