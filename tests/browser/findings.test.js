// Findings lead the fleet's page.

import assert from "node:assert/strict";
import { test } from "node:test";
import { php, plantFindings, startBrowser, startCollector } from "../support/index.js";
import { assertSound, link, openPage, shows } from "./viewer.js";

test("each is a sentence that leads to its evidence, and can be dismissed", async (t) => {
  const db = await plantFindings([
    { route: "/cart", costUs: 9e6 },
    { route: "/<b>bold</b>", costUs: 8e6 },
    { route: `/${"long".repeat(60)}`, costUs: 7e6 },
    { app: "blog", route: "/post", costUs: 1e6 },
  ]);
  const collector = await startCollector(t, { db, env: { FLEETPROF_READ_TOKEN: "only-reads" } });
  const ini = { "profiler.collector": collector.address, "profiler.app": "shop" };
  await php("<?php profiler_route('/cart');", { ini });
  await collector.profiles(1);
  const browser = await startBrowser(t);
  const page = await openPage(t, browser, collector.loginUrl);
  const rowsIn = (one) => one.getByRole("region", { name: "Findings" }).getByRole("listitem");
  const rows = rowsIn(page);
  const button = (name) => rows.first().getByRole("button", { name });
  const openCount = async () => (await collector.api("/api/findings")).findings.length;

  await shows(rows.first(), /\/cart is slow\.shop · since .* · loses 9(\.00)? s an hour/);
  await shows(rows.nth(1), "/<b>bold</b> is slow.");
  assert.equal(await rows.count(), 3);
  await page.getByRole("button", { name: "Show all 4" }).click();
  await shows(rows.nth(3), "/post");
  await assertSound(page);
  assert.equal(await page.locator("main h2").first().textContent(), "Findings");

  await link(page, "/cart is slow.").click();
  await page.getByRole("heading", { name: "/cart", level: 1 }).waitFor();
  await page.goBack();

  await button("Dismiss").click();
  await button("Undo").click();
  await button("Dismiss").waitFor();
  assert.equal(await openCount(), 4);
  await button("Dismiss").click();
  await shows(rows.first(), "Dismissed");
  assert.equal(await openCount(), 3);
  await page.reload();
  await shows(rows.first(), "bold");
  await page.setViewportSize({ width: 375, height: 700 });
  await assertSound(page);

  const reader = await openPage(t, browser, `${collector.url}/?token=only-reads#/fleet?app=blog`);
  await shows(rowsIn(reader).first(), "/post");
  assert.equal(await rowsIn(reader).count(), 1);
  assert.equal(await rowsIn(reader).getByRole("button").count(), 0);
});
