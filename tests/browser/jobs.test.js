// Four things that people come to the viewer to do, on real WordPress data.

import assert from "node:assert/strict";
import { test } from "node:test";
import { startBrowser, startCollector, until } from "../support/index.js";
import { startSite } from "./site.js";
import {
  assertCallgrindAgrees,
  assertSound,
  dragAcross,
  link,
  openPage,
  rowsOf,
  settled,
  shows,
} from "./viewer.js";

const REQUESTS = 30;

test("a blog with two releases and a worker", async (t) => {
  const collector = await startCollector(t);
  const [site, browser] = await Promise.all([startSite(t, collector), startBrowser(t)]);
  const releases = { v1: await site.deploy("v1"), v2: await site.deploy("v2") };
  // Taking turns spreads whatever else the machine is doing over both.
  for (let request = 0; request < REQUESTS; request++) {
    for (const visit of Object.values(releases)) {
      assert.equal((await visit("/?p=5")).status, 200);
    }
  }
  await site.untilCounted(2 * REQUESTS, {});
  const openRoute = async (t, options) => {
    const page = await openPage(t, browser, collector.loginUrl, options);
    await rowsOf(page, "Routes").first().getByRole("link").first().click();
    return page;
  };

  await t.test("find what a release made slower", async (t) => {
    const page = await openPage(t, browser, collector.loginUrl);
    await assertSound(page);
    await link(page, "Compare v2 with v1").click();
    const name = "Related\\Widget::rank";
    const rows = rowsOf(page, "Changed functions");
    const diff = await collector.api("/api/diff", { before: "release=v1", after: "release=v2" });
    const { significant } = diff.functions.find((row) => row.name === name);
    const text = await rows.filter({ hasText: name }).textContent();
    assert.equal(/Significant\s*Added/.test(text), significant);
    const queries = rowsOf(page, "Changed queries");
    await shows(queries.filter({ hasText: "N+1" }), /Added.*Widget::commentCounts8\+8/);

    // On a busy machine, only CPU time is sure to put it first.
    await page.getByLabel("Metric").selectOption("cpu");
    await settled(page);
    await shows(page.locator(".verdict"), name);
    await rows.first().filter({ hasText: name }).getByRole("link").click();
    await settled(page);
    await page.getByLabel("Search functions").press("Enter");
    await shows(page.getByRole("region", { name: "Selected function" }), /rank.*\(new\)/);
    await assertSound(page);

    await page.getByRole("button", { name: "Swap sides" }).click();
    await settled(page);
    await page.getByRole("button", { name: "Self change" }).click();
    await shows(page.locator("[aria-sort=descending]"), "Self change");
    await page.getByRole("button", { name: "Self change" }).click();
    await shows(rows.first(), /Widget::rank.*−[\d.]+ ms/);
  });

  await t.test("find an N+1 and its caller", async (t) => {
    const page = await openRoute(t, { colorScheme: "dark" });
    await page.getByRole("link", { name: "marked N+1" }).click();
    // Rows are reused, so a click before the filter has been applied could land on another query.
    await until(async () => {
      const texts = await rowsOf(page, "Queries").allTextContents();
      return texts.length > 0 && texts.every((text) => text.includes("N+1"));
    });
    await settled(page);
    await rowsOf(page, "Queries")
      .getByRole("link", { name: "FROM wp_comments WHERE comment_post_ID = ?" })
      .filter({ hasText: "SELECT COUNT(*)" })
      .click();
    const panel = page.getByRole("region", { name: "Query", exact: true });
    await shows(panel.getByRole("heading"), "Related\\Widget::commentCounts");
    await shows(panel, /mu-plugins\/related-posts\.php:\d+.*Most repeats in a request\s*8/);
    await assertSound(page);
  });

  await t.test("list the requests under a part of the latency histogram", async (t) => {
    const page = await openRoute(t);
    await dragAcross(page, "Requests by latency", 0.6);
    await page.waitForURL(/@band=/);
    await settled(page);
    const fromUs = Number(/@band=(\d+)/.exec(page.url())[1]);
    const { profiles } = await collector.api("/api/profiles", { min_ms: fromUs / 1000 });
    assert.ok(profiles.length > 0 && profiles.length < 2 * REQUESTS);
    const table = page.getByRole("table", { name: "Requests", exact: true });
    assert.equal(await table.getAttribute("aria-rowcount"), `${profiles.length + 1}`);
  });

  await t.test("narrow the time range by dragging across a chart", async (t) => {
    const page = await openPage(t, browser, collector.loginUrl);
    await dragAcross(page, "Latency over time", 0.002);
    await page.waitForURL(/from=\d+&to=\d+/);
    const [, fromS, toS] = /from=(\d+)&to=(\d+)/.exec(page.url());
    assert.ok(toS > fromS && toS - fromS < 1800, "the minutes that have data, not the last hour");
    await settled(page);
    await shows(page.getByRole("region", { name: "Requests" }), `${2 * REQUESTS}`);
  });

  await t.test("trace a live request and download its callgrind", async (t) => {
    const page = await openRoute(t);
    await page.getByLabel("The next").fill("1");
    await page.getByRole("button", { name: "Trace", exact: true }).click();
    await page.getByText("0 of 1 trace arrived").waitFor();
    const arrived = rowsOf(page, "Traces that arrived").first();
    // A request of another route comes first each time, and must not fill the order.
    const visitBoth = async () => (await releases.v2("/robots.txt")) && releases.v2("/?p=5");
    await until(async () => (await visitBoth()) && arrived.isVisible(), { what: "a trace" });
    assert.match(await arrived.textContent(), /template:single/);
    await arrived.getByRole("link").click();
    assert.match(await assertCallgrindAgrees(page, collector), /Related\\Widget::rank/);

    await page.getByRole("button", { name: "Pin", exact: true }).click();
    await page.getByRole("button", { name: "Pinned" }).waitFor();
    await collector.profiles(1, { pinned: 1 });
    const views = { 1: "Timeline", 3: "Functions", 4: "Inverted", 5: "Queries", 6: "Counters" };
    for (const [key, view] of Object.entries(views)) {
      await page.keyboard.press(key);
      await shows(page.locator(".tabs [aria-current=true]"), view);
      await assertSound(page);
    }
  });

  await t.test("find the worker job that keeps memory", async (t) => {
    await site.work("v2");
    await site.untilCounted(12, { type: "job" });
    const page = await openPage(t, browser, collector.loginUrl);
    await page.getByLabel("Type").selectOption("job");
    await settled(page);
    await page.getByRole("button", { name: "Memory kept" }).click();
    await shows(rowsOf(page, "Routes").first(), "Jobs\\Digest::send");
    await link(page, "Jobs\\Digest::send").click();
    await settled(page);
    await page.getByLabel("Metric").selectOption("memory");
    await link(page, "Functions").click();
    await shows(rowsOf(page, "Functions").first(), /Jobs\\Digest::remember[\d.]+ MB/);
    assert.doesNotMatch(await rowsOf(page, "Functions").first().textContent(), /%/);
    await rowsOf(page, "Functions").first().getByRole("link").click();
    await shows(rowsOf(page, "Callers"), "Jobs\\Digest::send");

    await page.getByRole("button", { name: "Trace", exact: true }).click();
    await page.getByText("0 of 3 traces arrived").waitFor();
    const arrived = rowsOf(page, "Traces that arrived");
    await until(async () => (await site.work("v2")) && (await arrived.count()) === 3, {
      what: "three traced jobs",
    });
    assert.equal(await arrived.filter({ hasText: "Jobs\\Digest::send" }).count(), 3);
    await assertSound(page);
  });

  await t.test("every page fits a phone, in the dark", async (t) => {
    const viewport = { width: 375, height: 740 };
    const page = await openRoute(t, { viewport, colorScheme: "dark" });
    await assertSound(page);
    for (const name of ["Fleet", "Requests", "Profile", "Status", "Compare"]) {
      await page.getByRole("banner").getByRole("link", { name, exact: true }).click();
      await assertSound(page);
    }
    await link(page, "Compare v2 with v1").click();
    await assertSound(page);
  });
});
