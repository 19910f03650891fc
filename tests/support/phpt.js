// .phpt tests, run by PHP's own run-tests.php on the PHP under test.

import { readFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { fleetprofPath, tempFile } from "./paths.js";
import { phpArgs, phpBuild } from "./php.js";
import { run } from "./process.js";

/**
 * Takes files or folders, and the options of `phpArgs`, with `launcher`, a command line to run
 * under, and `append`, a script to run after each test, which the runner would drop from php.ini.
 * Returns the runner's `output`, and `verdicts`: a Map from each test's path to
 * "PASSED", "FAILED", "SKIPPED" and so on.
 */
export async function runPhpt(paths, options = {}) {
  const systemExtensions = (await run("php-config", ["--extension-dir"])).stdout.trim();
  const { cli, cgi } = phpBuild();
  const report = tempFile("report", "");
  // It writes into its own folder, which only root may do in the system's.
  const script = readFileSync(join(systemExtensions, "build/run-tests.php"));
  const runner = [tempFile("run-tests.php", script), "-q", "--no-color", "--show-diff"];
  const args = [`-j${availableParallelism()}`, "-W", report, "-p", cli, ...phpArgs(options)];
  if (options.append) args.push("-d", `auto_append_file=${options.append}`);
  const [command, ...rest] = [
    ...(options.launcher ?? []),
    "php",
    "-n",
    ...runner,
    ...args,
    ...paths,
  ];
  const { stdout, stderr } = await run(command, rest, {
    check: false,
    timeoutMs: 3_600_000,
    env: { TEST_PHP_CGI_EXECUTABLE: cgi, FLEETPROF_BIN: fleetprofPath, ...options.env },
  });
  const lines = readFileSync(report, "utf8").matchAll(/^(\w+)\t(.*)$/gm);
  return {
    verdicts: new Map([...lines].map(([, verdict, path]) => [path, verdict])),
    output: (stdout + stderr).replace(/^.*\r/gm, "").replace(/^(PASS|SKIP) .*\n/gm, ""),
  };
}
