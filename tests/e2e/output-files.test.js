// Where `-o` may point: a redirected stream, a link, or a file in someone else's folder.

import assert from "node:assert/strict";
import { chmodSync, lstatSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { fleetprof, fleetprofPath, run, tempDir, tempFile } from "../support/index.js";

const stacks = tempFile("stacks.folded", "main;work 5\n");
const command = (output) => ["export", stacks, "--format", "folded", "-o", output];
const { stdout: exported } = await fleetprof(command("-"));

test("a stream that is redirected to a log is appended to, by any of its names", async () => {
  const link = join(tempDir(), "link");
  symlinkSync("/dev/stdout", link);
  for (const name of ["/dev/stdout", "/dev/stderr", "/dev/fd/3", "/proc/self/fd/1", link]) {
    const log = tempFile("log", "earlier\n");
    const script = '"$@" >> "$0" 2>&1 3>&1';
    await run("sh", ["-c", script, log, fleetprofPath, ...command(name)]);
    assert.equal(readFileSync(log, "utf8"), `earlier\n${exported}`, name);
  }
});

test("a link stays a link, even to a file that is not there yet", async () => {
  const folder = tempDir();
  symlinkSync("target", join(folder, "link"));
  for (let again = 0; again < 2; again++) {
    await fleetprof(command(join(folder, "link")));
    assert.ok(lstatSync(join(folder, "link")).isSymbolicLink());
    assert.equal(readFileSync(join(folder, "target"), "utf8"), exported);
  }
});

test("a writable file in an unwritable folder is written", async (t) => {
  const output = tempFile("out", "an older and longer text\n");
  chmodSync(dirname(output), 0o555);
  t.after(() => chmodSync(dirname(output), 0o755));
  // Without its capabilities, root is bound by a folder's mode too.
  const asUser = process.getuid() === 0 ? ["setpriv", "--bounding-set=-all"] : ["env"];
  await run(asUser[0], [...asUser.slice(1), fleetprofPath, ...command(output)]);
  assert.equal(readFileSync(output, "utf8"), exported);
});
