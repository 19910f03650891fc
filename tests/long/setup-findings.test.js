// The faults in PHP's set-up that are findings only once they have lasted for some minutes.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setupFindings, sleep, startCollector, startSetups } from "../support/index.js";

test("a full or restarting opcache and a session's lock are found", async (t) => {
  const collector = await startCollector(t);
  const sites = await startSetups(t, collector, ["healthy", "full", "restarting", "session"]);
  const endMs = Date.now() + 330_000;
  let findings = [];
  while (findings.length < 3 && Date.now() < endMs) {
    for (const visit of Object.values(sites)) await visit();
    await sleep(700);
    findings = await setupFindings(collector);
  }
  for (const { sentence } of findings) t.diagnostic(sentence);
  assert.deepEqual(
    findings.map(({ app }) => app),
    ["full", "restarting", "session"],
  );
  const [full, restarting, session] = findings;
  assert.match(full.sentence, /^Opcache is full/);
  assert.match(restarting.sentence, /^Opcache keeps restarting/);
  assert.match(session.sentence, /session_write_close/);
  // Of each two requests, one waits while the other sleeps for 40 ms and does its work.
  const lostUs = session.after_us - session.before_us;
  assert.ok(lostUs > 15_000 && lostUs < 0.5 * session.after_us, `${lostUs} us`);
});
