// Run by the php-8.4 and php-8.5 stages of tools/test. Those builds have the crashes mended, so a
// copy of the extension is made to ask a stand-in which release and which VM it runs on.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { extensionPath, JIT, php, phpBuild, run, tempDir, tempFile } from "../../support/index.js";

const [HYBRID_VM, TAILCALL_VM] = [4, 5];
const SCRIPT = `<?php
  (new ReflectionExtension('profiler'))->info();
  profiler_enable();
  usleep(50000);
  $rows = profiler_functions();
  echo 'Got => ', isset($rows['{main}']['calls']) ? 'a trace' : ($rows['{main}']['total_us'] > 0 ? 'samples' : 'nothing');`;

async function reportAs(version, vm, settings) {
  const renamed = readFileSync(extensionPath, "latin1")
    .replaceAll("php_version_id", "own_version_id")
    .replaceAll("zend_vm_kind", "fake_vm_kind");
  const copy = tempFile("profiler.so", Buffer.from(renamed, "latin1"));
  const library = join(tempDir(), "pretend.so");
  const flags = ["-shared", "-fPIC", "-Wl,--no-as-needed", copy, "-o", library];
  await run("cc", [...flags, "-x", "c", "-"], {
    input: `unsigned own_version_id(void) { return ${version}; }
      int fake_vm_kind(void) { return ${vm}; }`,
  });
  const ini = { ...settings, "profiler.output": "" };
  return (await php(SCRIPT, { ini, profiler: false, extensions: [library] })).stdout;
}

const is85 = phpBuild().version >= 80500;

test("a release whose JIT can crash in an observed call traces all the same", async () => {
  const report = await reportAs(is85 ? 80506 : 80421, HYBRID_VM, JIT);
  assert.match(report, /hooks => on demand.*Got => a trace/s);
});

if (is85) {
  test("where an interrupt can crash the VM, nothing is sampled", async () => {
    const ini = { "profiler.tracing": 0 };
    assert.match(await reportAs(80507, TAILCALL_VM, ini), /off: .*tail-call VM.*Got => nothing/s);
    assert.match(await reportAs(80507, TAILCALL_VM, {}), /Got => a trace/);
    assert.match(await reportAs(80508, TAILCALL_VM, ini), /Sampling => available.*Got => samples/s);
  });
}
