// Files that other profilers write, and what their own tools make of them.

import { join } from "node:path";
import { cacheDir, tempDir, tempFile } from "./paths.js";
import { php } from "./php.js";
import { run } from "./process.js";
import { peer } from "./programs.js";

/** For `go tool pprof`, which newer releases of Go build on first use. */
export const goEnv = () => ({ GOCACHE: join(cacheDir, "go"), PPROF_TMPDIR: tempDir() });

/**
 * What `go tool pprof -top` prints of a file or URL: its `text`, its `sum`, and `costs`, a Map from
 * each function's name to [self, total]. Times are in nanoseconds.
 */
export async function pprofTop(source, ...more) {
  const flags = ["-top", "-unit=ns", "-nodefraction=0", "-nodecount=0", "-symbolize=none", ...more];
  const options = { env: goEnv(), timeoutMs: 600_000 };
  const { stdout } = await run("go", ["tool", "pprof", ...flags, source], options);
  const rows = stdout.matchAll(
    /^ *(\d+)(?:ns)? +\S+ +\S+ +(\d+)(?:ns)? +\S+ +(.+?)(?: \((?:partial-)?inline\))?$/gm,
  );
  return {
    text: stdout,
    sum: Number(stdout.match(/of (\d+)(?:ns)? total/)[1]),
    costs: new Map([...rows].map(([, self, total, name]) => [name, [+self, +total]])),
  };
}

/** The path of Xdebug's profile of `script`. Takes the options of `php`. */
export async function xdebugProfile(script, options = {}) {
  const folder = tempDir();
  const ini = {
    "xdebug.mode": "profile",
    "xdebug.output_dir": folder,
    "xdebug.profiler_output_name": "cachegrind.out",
    "xdebug.use_compression": 0,
    ...options.ini,
  };
  await php(script, { ...options, profiler: false, zendExtensions: [await peer("xdebug")], ini });
  return join(folder, "cachegrind.out");
}

/** One run of `script` under tideways_xhprof: the paths of its `serialized` and `json` forms. */
export async function xhprofProfile(script) {
  const folder = tempDir();
  const files = { serialized: join(folder, "run.xhprof"), json: join(folder, "run.json") };
  const prepend = `<?php
    tideways_xhprof_enable(TIDEWAYS_XHPROF_FLAGS_MEMORY | TIDEWAYS_XHPROF_FLAGS_CPU);
    register_shutdown_function(function () {
      $run = tideways_xhprof_disable();
      file_put_contents('${files.serialized}', serialize($run));
      file_put_contents('${files.json}', json_encode($run));
    });`;
  const ini = { auto_prepend_file: tempFile("prepend.php", prepend) };
  await php(script, { profiler: false, extensions: [await peer("tideways_xhprof")], ini });
  return files;
}

/** What callgrind_annotate lists, as [file, function, first event]. */
export async function annotated(file, ...flags) {
  const args = ["--threshold=100", "--auto=no", ...flags, file];
  const { stdout } = await run("callgrind_annotate", args, { timeoutMs: 600_000 });
  const row =
    /^ *([\d,]+) +(?:\([ \d.]+%\) +)?(?:[\d,.]+ +(?:\([ \d.]+%\) +)?)*(php:internal|[^ :]+):(.+?)(?: \[.*\])?$/gm;
  return [...stdout.matchAll(row)].map(([, cost, path, name]) => [
    path,
    name,
    Number(cost.replaceAll(",", "")),
  ]);
}
