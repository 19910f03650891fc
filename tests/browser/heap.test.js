// A leaking worker in the viewer: its chart, its snapshots, and asking for one more.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { php, root, startBrowser, startCollector } from "../support/index.js";
import { assertSound, link, openPage, rowsOf, shows } from "./viewer.js";

test("a job's page leads to who holds its worker's memory", async (t) => {
  const collector = await startCollector(t);
  const ini = { "profiler.collector": collector.address, memory_limit: "16M" };
  const worker = () => php(join(root, "tests/programs/leaks/messenger.php"), { ini, check: false });
  await worker();
  await collector.profiles(3, { kind: "heap" });

  const page = await openPage(t, await startBrowser(t), collector.loginUrl);
  await link(page, "SendInvoice").click();
  await page.getByRole("img", { name: "Memory from job to job" }).waitFor();
  await shows(rowsOf(page, "Heap snapshots").first(), "At the memory limit");
  await assertSound(page);

  await page.getByRole("button", { name: "Take a heap snapshot" }).click();
  await page.getByRole("button", { name: "Waiting for a request…" }).waitFor();
  const script = `<?php for ($job = 0; $job < 100; $job++) {
    profiler_begin('SendInvoice'); usleep(10_000); profiler_end();
  }`;
  await php(script, { ini });
  await shows(rowsOf(page, "Heap snapshots").first(), "Near the peak");
  await page.getByRole("button", { name: "Take a heap snapshot" }).waitFor();

  await link(page, "What grew since the last").first().click();
  await shows(rowsOf(page, "Changed functions").first(), "Audit::$entries");
  await assertSound(page);
  await page.goBack();

  await link(page, "At the memory limit").click();
  await shows(rowsOf(page, "Holders").first(), /Audit::\$entries1[\d.]+ MB/);
  assert.match(await page.locator(".request-heading").textContent(), /Failed to allocate/);
  await assertSound(page);
  await link(page, "Classes").click();
  await shows(rowsOf(page, "Classes"), /^ArrayObject/);
  await link(page, "Flame graph").click();
  await assertSound(page);
});
