// What the page shows to a person whose token is for one app, and to an operator.

import assert from "node:assert/strict";
import { test } from "node:test";
import { php, startBrowser, startCollector } from "../support/index.js";
import { assertSound, link, openPage, rowsOf, shows } from "./viewer.js";

test("a token for one app sees and traces that app, and Status says who did", async (t) => {
  const collector = await startCollector(t);
  for (const app of ["shop", "blog"]) {
    const ini = { "profiler.collector": collector.address, "profiler.app": app };
    await php(`<?php profiler_route('/${app}');`, { ini });
  }
  await collector.profiles(2);
  const args = ["access", "add", "<b>team</b>", "--role", "trace", "--app", "shop"];
  const token = (await collector.cli(args)).stdout.trim();
  const browser = await startBrowser(t);

  const page = await openPage(t, browser, `${collector.url}/?token=${token}`);
  await link(page, "/shop").waitFor();
  assert.doesNotMatch(await page.locator("body").textContent(), /blog/);
  await link(page, "/shop").click();
  await page.getByRole("button", { name: "Trace", exact: true }).click();
  await page.waitForURL(/order=/);
  await link(page, "Status").click();
  await shows(rowsOf(page, "Changes"), /<b>team<\/b>.*trace .*route=\/shop/s);
  assert.equal(await rowsOf(page, "Changes").count(), 1);
  assert.doesNotMatch(await page.locator("body").textContent(), /blog|NaN|undefined/);
  await assertSound(page);

  const operator = await openPage(t, browser, `${collector.loginUrl}#/status`);
  await shows(rowsOf(operator, "Changes").last(), /FLEETPROF_TOKEN.*access\/add name=<b>/s);
});
