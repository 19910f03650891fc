// The reader keeps their place, and a name means itself, on a site that keeps only some requests.

import assert from "node:assert/strict";
import { test } from "node:test";
import {
  counted,
  startBrowser,
  startCgi,
  startCollector,
  tempFile,
  until,
  visit,
} from "../support/index.js";
import {
  assertSound,
  clickBox,
  drop,
  link,
  openPage,
  rowsOf,
  selectedIn,
  settled,
  shows,
} from "./viewer.js";

const ERRORS = 800;
const ROUTES = { "/files/*": 3, "/files/a": 5, other: 7 };

async function fill(t, collector) {
  const script = tempFile(
    "index.php",
    `<?php profiler_route($_GET['route']);
    if (isset($_GET['fail'])) http_response_code(503);`,
  );
  const deploy = (app, release) =>
    startCgi(t, {
      ini: {
        "profiler.collector": collector.address,
        "profiler.app": app,
        "profiler.release": release,
      },
    });
  const [shop, blog] = await Promise.all([deploy("shop", "v1"), deploy("blog", "b7")]);
  for (const [route, count] of Object.entries(ROUTES)) {
    await visit(shop, script, count, { uri: `/?route=${route}` });
  }
  await visit(blog, script, 60, { uri: "/?route=/post" });
  for (let n = 0; n < ERRORS; n++) await shop.request(script, { uri: "/?route=/pay&fail" });
  await until(async () => (await counted(collector)) === ERRORS + 75);
}

const goTo = (page, name) =>
  page.getByRole("banner").getByRole("link", { name, exact: true }).click();
const chip = (page, text) => page.getByRole("button", { name: `Remove ${text}` });
const scrollOf = (locator) => locator.evaluate(({ scrollTop }) => Math.round(scrollTop));

async function scroll(locator, topPx) {
  await locator.evaluate((element, top) => element.scrollTo(0, top), topPx);
  assert.equal(await scrollOf(locator), topPx);
}

test("keeping one's place", async (t) => {
  const [collector, browser] = await Promise.all([startCollector(t), startBrowser(t)]);
  await fill(t, collector);
  const page = await openPage(t, browser, collector.loginUrl);
  const open = async (place) => {
    await settled(page);
    await page.evaluate((hash) => location.assign(hash), `#/${place}`);
    await settled(page);
  };

  await t.test("filters go along to other pages, and come back by the breadcrumbs", async () => {
    await open("fleet?app=shop&status=5xx");
    await goTo(page, "Running");
    await page.getByRole("heading", { name: "Running now" }).waitFor();
    assert.equal(await chip(page, "status=5xx").count(), 0, "a running request has no status");
    await goTo(page, "Requests");
    await link(page, "Slowest").click();
    await settled(page);
    const list = page.url();
    assert.match(list, /app=shop&status=5xx&@list=slowest$/);
    await rowsOf(page, "Requests").first().getByRole("link").click();
    await link(page, "Open the route").waitFor();
    await page.reload();
    await page.locator(".way-back").click();
    await page.waitForURL(list);

    await goTo(page, "Fleet");
    await link(page, "/pay").click();
    await page.locator(".way-back").click();
    await page.waitForURL(/fleet\?app=shop&status=5xx$/);
  });

  await t.test("the Release menu has the app's releases, and keeps the range", async () => {
    await open("fleet?app=shop");
    const options = (label) =>
      page.getByLabel(label, { exact: true }).locator("option").allTextContents();
    await until(async () => `${await options("Release")}` === "All,v1");
    await until(async () => `${(await options("App")).sort()}` === "All,blog,shop");
    await page.getByLabel("Release").selectOption("v1");
    await page.waitForURL(/release=v1&from=-1h/);
    await open("fleet?release=v1");
    await page.getByLabel("Release").selectOption("*");
    await page.waitForURL(/fleet\?from=0$/);
  });

  await t.test("Back returns to the same part of the page, and of its list", async () => {
    await open("route?route=/post");
    const [whole, list] = [page.locator("html"), page.getByLabel("Requests, scrollable")];
    await scroll(whole, 600);
    await scroll(list, 136);
    await rowsOf(page, "Requests").nth(6).getByRole("link").dispatchEvent("click");
    await link(page, "Open the route").waitFor();
    assert.equal(await scrollOf(whole), 0);
    await page.goBack();
    await until(async () => (await scrollOf(whole)) === 600 && (await scrollOf(list)) === 136);
  });

  await t.test("a list says that it is a part, and a tick is never out of sight", async () => {
    await open("requests?status=5xx");
    const { profiles } = await collector.api("/api/profiles", { status: "5xx", limit: 1000 });
    assert.ok(profiles.length < ERRORS);
    await shows(page.locator("footer"), `Kept requests 1 – 200, of ${ERRORS} that ran`);
    const { stdout } = await collector.cli(["requests", "status=5xx", "--limit", "1000"]);
    assert.match(stdout, new RegExp(`These are ${profiles.length} of ${ERRORS} requests`));

    await page.getByRole("checkbox").first().check();
    await link(page, "Traces").click();
    await chip(page, "/pay of").waitFor();
    await assertSound(page);
    await chip(page, "status=5xx").click();
    await page.getByText("Tick two to compare them").waitFor();
    await open(`requests?@ticked=${profiles[0].id},${"0".repeat(32)}`);
    await page.getByText("Tick one more to compare").waitFor();
  });

  await t.test("a route with a star, or named other, is only itself", async () => {
    for (const route of ["/files/*", "other"]) {
      await open("fleet");
      await link(page, route).click();
      await page.getByRole("heading", { name: route, exact: true }).waitFor();
      await shows(page.locator("footer"), new RegExp(`^${ROUTES[route]} kept requests$`));
      assert.equal(await page.getByText("too many routes").count(), 0);
    }
    assert.equal(await counted(collector, { route: "/files/*" }), 8);
    const { notes } = await collector.api("/api/routes", { route: "/none" });
    assert.match(notes.join(), /route=\/files\/\[\*\]/);
  });

  await t.test("a function's name is only itself", async () => {
    await drop(page, { "a.folded": "operator* 50\noperator+ 30\nwp_load 19\nwp 1\n" });
    await shows(selectedIn(page), "{main}");
    await settled(page);
    await clickBox(page, 1, 0.2);
    await page.getByRole("button", { name: "Hide" }).click();
    await link(page, "Functions").click();
    await link(page, "operator+").waitFor();
    assert.equal(await link(page, "operator*").count(), 0);
    await link(page, "wp").click();
    await link(page, "Show in flame graph").click();
    await shows(page.locator("output"), /^1 \(1\.0%\)$/);
  });

  await t.test("a link has the flame graph's scroll", async () => {
    const stack = Array.from({ length: 120 }, (_, depth) => `deep${depth}`).join(";");
    await drop(page, { "deep.folded": `${stack} 5\n` });
    await page.getByRole("heading", { name: "deep.folded" }).waitFor();
    await settled(page);
    await scroll(page.getByRole("application"), 1000);
    await page.waitForURL(/@scroll=50$/);
    await page.reload();
    await until(async () => (await scrollOf(page.getByRole("application"))) === 1000);
    await link(page, "Inverted").click();
    await settled(page);
    assert.equal(await scrollOf(page.getByRole("application")), 0);
  });

  await t.test("a filter that compares is refused, with the way to write it", async () => {
    await open("fleet");
    assert.deepEqual(page.problems, []);
    await page.getByRole("button", { name: "Add a filter" }).click();
    await page.getByLabel("Filter", { exact: true }).fill("status>=500");
    await page.keyboard.press("Enter");
    await shows(page.getByRole("alert"), /status>=500 is not a filter.*status=5xx/);
    assert.match(page.url(), /fleet$/);
    await assert.rejects(collector.cli(["routes", "status>=500"]), /status=5xx/);
  });
});
