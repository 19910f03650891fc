// The page says what happened, once and in the right place, and no key is without an effect.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { php, startBrowser, startCollector } from "../support/index.js";
import { download, drop, link, openPage, rowsOf, selectedIn, settled, shows } from "./viewer.js";

const SCRIPT = `<?php
  profiler_route('/cart');
  function load() { (new SQLite3(':memory:'))->query('SELECT 1'); usleep(3000); }
  function added() { usleep(30000); }
  load();
  if (ini_get('profiler.release') === 'v2') added();
  load();`;

test("saying what happened", async (t) => {
  const [collector, browser] = await Promise.all([startCollector(t), startBrowser(t)]);
  const record = async (release, isTraced) => {
    const ini = {
      "profiler.collector": collector.address,
      "profiler.release": release,
      "profiler.enabled": Number(isTraced),
    };
    await php(SCRIPT, { ini, extensions: ["sqlite3"] });
    return (await collector.profiles(1, { release }))[0].id;
  };
  const [before, after] = await Promise.all([
    record("v1", true),
    record("v2", true),
    record("v3", false),
  ]);
  const page = await openPage(t, browser, `${collector.url}/?token=stale#/requests`, {
    timezoneId: "Asia/Tokyo",
  });
  const failure = page.locator(".toast.failed");
  const open = async (place) => {
    await page.evaluate((hash) => location.assign(hash), `#/${place}`);
    await settled(page);
  };

  await t.test("a wrong token is named, and leaves the address", async () => {
    await shows(failure, "The token in that link is wrong");
    assert.equal(page.url(), `${collector.url}/#/requests`);
    await page.getByLabel("Token").fill(`“${collector.token}”`);
    await page.keyboard.press("Enter");
    await shows(page.getByRole("alert"), "has the character “");
    await page.getByLabel("Token").fill(collector.token);
    await page.keyboard.press("Enter");
    await rowsOf(page, "Requests").first().waitFor();
    assert.equal(await failure.count(), 0);
  });

  await t.test("a trace can't be ticked beside a sample", async () => {
    const rows = rowsOf(page, "Requests");
    await rows.filter({ hasText: "Trace" }).first().getByRole("checkbox").check();
    await rows.filter({ hasText: "v3" }).getByRole("checkbox", { disabled: true }).waitFor();
    assert.equal(await rows.getByRole("checkbox", { disabled: true }).count(), 1);
  });

  await t.test("source links in a comparison have its release", async () => {
    await open(`compare?@before=id%3D${before}&@after=id%3D${after}`);
    await page.getByRole("button", { name: "Settings" }).click();
    await page.getByLabel("Source links").fill("https://example.com/{release}/{file}");
    await page.keyboard.press("Escape");
    await page.locator('.verdict a[href^="https://example.com/v2/"]').waitFor();

    await page.getByRole("button", { name: "Swap sides" }).click();
    await settled(page);
    await link(page, "added").click();
    await page.getByLabel("Search functions").press("Enter");
    await selectedIn(page).locator('a[href^="https://example.com/v2/"]').waitFor();
  });

  await t.test("keys work in capitals, after a menu, and in the timeline's search", async () => {
    await open(`profile?id=${after}`);
    await page.getByLabel("Metric").focus();
    await page.getByLabel("Metric").selectOption("cpu");
    await settled(page);
    await page.keyboard.press("+");
    await page.waitForURL(/@span=0.25,0.75/);
    await page.keyboard.press("Shift+D");
    await page.waitForURL(/@span=0.375,0.875/);

    await page.getByLabel("Search functions").fill("added");
    await link(page, "Timeline").click();
    const search = page.getByLabel("Search calls and queries");
    assert.equal(await search.inputValue(), "");
    await search.fill("added");
    await search.press("Enter");
    await shows(page.getByRole("region", { name: "Selected call" }), /^added/);
    await link(page, "Queries").click();
    await shows(rowsOf(page, "Queries").first(), /load/);
  });

  await t.test("a narrow window keeps the columns that matter", async (t) => {
    t.after(() => page.setViewportSize({ width: 1440, height: 900 }));
    const heading = (name) => page.getByRole("columnheader", { name });
    await page.setViewportSize({ width: 1024, height: 768 });
    await open(`profile?id=${after}&@view=queries`);
    assert.ok(await heading("Caller").isVisible());
    await page.setViewportSize({ width: 375, height: 740 });
    await open("fleet");
    assert.ok((await heading("Requests").isVisible()) && (await heading("p95").isVisible()));
  });

  await t.test("a note is said once, with its times in the reader's zone", async () => {
    await open("route?route=/cart&release=v1");
    await shows(page.getByRole("note").first(), "so this shows traces");
    const text = await page.getByRole("main").innerText();
    assert.equal(text.match(/so this shows traces/g).length, 1);

    await open("fleet?release=v1&from=60&to=120");
    const [{ time }] = await collector.profiles(1, { release: "v1" });
    const inTokyo = new Date(Date.parse(time) + 9 * 3_600_000).toISOString().slice(11, 16);
    await shows(page.locator(".message"), new RegExp(`data from [^Z]* ${inTokyo}:\\d\\d to`));
  });

  await t.test("each dropped file is imported or named, and the error stays behind", async () => {
    const files = { "a.txt": "not stacks\n", "b.folded": "cart;tax 5\n", logs: null, "c.txt": "" };
    await drop(page, files);
    await shows(failure, /Imported 1 of 4 files.*a\.txt.*logs is a folder.*c\.txt/s);
    await page.getByRole("heading", { name: "b.folded" }).waitFor();
    await link(page, "Inverted").click();
    await failure.waitFor({ state: "detached" });
  });

  await t.test("a download follows the view, and says if it fails", async () => {
    await page.getByRole("button", { name: "Other formats" }).click();
    const path = await download(page, page.getByRole("link", { name: "Folded stacks" }));
    assert.match(readFileSync(path, "utf8"), /tax;cart/);

    const [, id] = /id=(\w+)/.exec(page.url());
    assert.ok((await collector.fetch(`/api/delete?id=${id}`, { method: "POST" })).ok);
    await link(page, "Download callgrind").click();
    await shows(failure, /The download failed: .*not kept/);
  });
});
