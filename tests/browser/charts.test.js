// The charts over time: fitted to the data, with releases where they began, by mouse and by finger.

import assert from "node:assert/strict";
import { test } from "node:test";
import { runCarts, startBrowser, startCollector, startPastShop } from "../support/index.js";
import { assertSound, link, openPage, settled, shows } from "./viewer.js";

const chart = (page, name) => page.getByRole("img", { name });

/** The share of a chart's width over which something coloured is drawn. */
function inkedShare(plot) {
  return plot.locator("canvas").evaluate((canvas) => {
    const { width, height } = canvas;
    const { data } = canvas.getContext("2d").getImageData(0, 0, width, height);
    const inked = [];
    for (let at = 0; at < data.length; at += 4) {
      if (data[at + 3] > 200 && Math.abs(data[at] - data[at + 2]) > 60)
        inked.push((at / 4) % width);
    }
    return (Math.max(...inked) - Math.min(...inked)) / width;
  });
}

async function visit(page, hash) {
  await settled(page);
  await page.evaluate((to) => location.assign(to), hash);
  await settled(page);
}

test("charts", async (t) => {
  const [browser, past] = await Promise.all([startBrowser(t), startPastShop(t)]);
  const hours = `from=${past.endS - 10_800}&to=${past.endS}`;

  await t.test("seconds of data fill the chart, and a partial step says so", async (t) => {
    const collector = await startCollector(t);
    const page = await openPage(t, browser, collector.loginUrl);
    await runCarts(collector, "v1", 60, 2);
    await page.reload();
    const requests = chart(page, "Requests over time");
    await requests.waitFor();
    assert.ok((await inkedShare(requests)) > 0.1, "one bar of an hour would be 0.01");
    assert.equal(await requests.getAttribute("aria-label"), "Requests over time");

    const other = await openPage(t, browser, past.loginUrl);
    await visit(other, `#/fleet?from=${past.endS - 10_740}&to=${past.endS}`);
    await chart(other, "Requests over time")
      .locator(".u-over")
      .hover({ position: { x: 1, y: 40 } });
    await shows(other.getByRole("region", { name: "Requests" }), ", in part");
  });

  await t.test("a release is marked only where it was deployed", async (t) => {
    const page = await openPage(t, browser, past.loginUrl);
    const label = () => chart(page, "Latency over time").getAttribute("aria-label");
    await visit(page, `#/fleet?${hours}`);
    assert.match(await label(), /^Latency over time\. Release v2 began [^.]*$/);
    await visit(page, `#/route?route=/page-3&from=${past.endS - 3600}&to=${past.endS}`);
    assert.equal(await label(), "Latency over time");
  });

  await t.test("a function's and a query's panel chart their history", async (t) => {
    const page = await openPage(t, browser, past.loginUrl);
    const history = page.getByRole("region", { name: "History" });
    await visit(page, `#/fleet?${hours}`);
    await link(page, "Functions").click();
    await link(page, "walk").click();
    await chart(history, /Cost over time\. Release v2/).hover();
    await shows(history, /Total[\d.]+\sms.*Self/);
    assert.ok((await inkedShare(history)) > 0.7);
    await assertSound(page);

    await link(page, "Queries").click();
    await page.getByRole("link", { name: "SELECT ? AS price" }).first().click();
    await settled(page);
    await chart(history, "Cost over time").hover();
    await shows(history, /Time.*Runs[13]$/);
    await assertSound(page);
  });

  await t.test("on a phone every page's link is in view", async (t) => {
    const page = await openPage(t, browser, past.loginUrl, {
      viewport: { width: 360, height: 800 },
    });
    const nav = page.locator(".top-bar nav");
    await nav.getByRole("link", { name: "Status" }).waitFor();
    assert.equal(await nav.evaluate((links) => links.scrollWidth - links.clientWidth), 0);
  });

  await t.test("on a phone a touch reads a chart, and a drag narrows the range", async (t) => {
    const phone = { viewport: { width: 390, height: 800 }, hasTouch: true, isMobile: true };
    // Playwright can swipe only there.
    const page = await openPage(t, await startBrowser(t, "chromium"), past.loginUrl, phone);
    await visit(page, `#/fleet?${hours}`);
    const plot = chart(page, "Requests over time").locator(".u-over");
    await plot.scrollIntoViewIfNeeded();
    const box = await plot.boundingBox();
    const screen = await page.context().newCDPSession(page);
    const swipe = async (...shares) => {
      for (const [index, share] of shares.entries()) {
        await screen.send("Input.dispatchTouchEvent", {
          type: index === 0 ? "touchStart" : "touchMove",
          touchPoints: [{ x: box.x + share * box.width, y: box.y + 40 }],
        });
      }
      await screen.send("Input.dispatchTouchEvent", { type: "touchEnd", touchPoints: [] });
    };
    await swipe(0.5);
    await shows(page.getByRole("region", { name: "Requests" }), /\d\d:\d\d:00/);
    assert.ok(page.url().includes(hours));

    await swipe(1 / 3, 0.4, 0.5, 0.6, 2 / 3);
    await page.waitForURL((url) => !url.hash.includes(hours));
    const [, fromS, toS] = /from=(\d+)&to=(\d+)/.exec(page.url());
    assert.deepEqual([past.endS - fromS, past.endS - toS], [7200, 3600]);
    await assertSound(page);
  });
});
