// What the browser tests do to the viewer, whatever they are about.

import assert from "node:assert/strict";
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import axe from "axe-core";
import { run, until } from "../support/index.js";

/** A page with a fresh profile. `page.problems` collects whatever reaches the console. */
export async function openPage(scope, browser, url, options = {}) {
  const viewport = { width: 1440, height: 900 };
  const context = await browser.newContext({ viewport, reducedMotion: "reduce", ...options });
  scope.after(() => context.close());
  context.setDefaultTimeout(60_000);
  const page = await context.newPage();
  page.problems = [];
  page.on("pageerror", (error) => page.problems.push(error.stack));
  page.on("console", (message) => {
    if (message.type() === "error") page.problems.push(message.text());
  });
  await page.goto(url);
  return page;
}

/** Waits until nothing is loading, and the result has been painted. */
export async function settled(page) {
  await page.locator("main").waitFor();
  const isIdle = () =>
    page.evaluate(async () => {
      for (let frame = 0; frame < 3; frame++) {
        await new Promise(requestAnimationFrame);
        if (document.querySelector("[aria-busy=true]")) return false;
      }
      return true;
    });
  await until(isIdle, { what: "the page to load" });
}

/** No console errors so far, nothing sticks out sideways, and axe-core finds nothing at all. */
export async function assertSound(page) {
  await settled(page);
  await page.evaluate(`if (!window.axe) { ${axe.source} }`);
  const { violations } = await page.evaluate(() =>
    window.axe.run({ resultTypes: ["violations"], preload: false }),
  );
  const found = violations.flatMap(({ id, nodes }) =>
    nodes.slice(0, 3).map(({ html, failureSummary }) => `${id}: ${html}: ${failureSummary}`),
  );
  assert.deepEqual(found, [], page.url());
  assert.deepEqual(page.problems, []);
  const overflowPx = await page.evaluate(() => document.documentElement.scrollWidth - innerWidth);
  assert.ok(overflowPx <= 0, `${page.url()} is ${overflowPx} px too wide`);
}

/** Waits until the text of `locator` matches a pattern, or holds a string. */
export function shows(locator, text) {
  return locator.filter({ hasText: text }).waitFor();
}

export function rowsOf(page, table) {
  return page.getByRole("table", { name: table, exact: true }).locator("tbody tr");
}

export function link(page, name) {
  return page.getByRole("link", { name, exact: true });
}

export function selectedIn(page) {
  return page.getByRole("region", { name: "Selected function" });
}

/** Drops files on the page, given as their text by name. One with no text is a folder. */
export async function drop(page, files) {
  await page.getByRole("banner").waitFor();
  await page.evaluate((entries) => {
    const dataTransfer = new DataTransfer();
    for (const [name, text] of entries) dataTransfer.items.add(new File([text ?? ""], name));
    // A script can't make a real folder.
    DataTransferItem.prototype.webkitGetAsEntry = function () {
      const { name } = this.getAsFile();
      return { name, isDirectory: new Map(entries).get(name) === null };
    };
    document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
  }, Object.entries(files));
}

/** Clicks a flame graph in a row, some fraction of the way across. */
export async function clickBox(page, row, across) {
  const graph = page.getByRole("application");
  const { width } = await graph.boundingBox();
  await graph.click({ position: { x: across * width, y: 20 * row + 10 } });
}

/** Drags across a chart, from some fraction of its width to its end. */
export async function dragAcross(page, name, from) {
  await settled(page);
  const plot = page.getByRole("img", { name }).locator(".u-over");
  const { width } = await plot.boundingBox();
  await plot.hover({ position: { x: from * width, y: 40 } });
  await page.mouse.down();
  await plot.hover({ position: { x: width - 1, y: 40 } });
  await page.mouse.up();
}

/** Clicks a link, and gives the path of the file that arrives. */
export async function download(page, locator) {
  // Playwright has no event for a download that a script starts in Firefox.
  const { downloadsPath } = page.context().browser();
  const known = readdirSync(downloadsPath);
  await locator.click();
  const arrived = () => {
    const added = readdirSync(downloadsPath).filter((name) => !known.includes(name));
    const isWhole = added.length === 1 && !/\.(part|crdownload)$/.test(added[0]);
    const path = isWhole && join(downloadsPath, added[0]);
    return path && statSync(path, { throwIfNoEntry: false })?.size > 0 && path;
  };
  return until(arrived, { what: "the download" });
}

/** Downloads the callgrind file of the request on show, and checks it against the collector. */
export async function assertCallgrindAgrees(page, collector) {
  const [, id] = /id=([0-9a-f]{32})/.exec(page.url());
  const path = await download(page, link(page, "Download callgrind"));
  const { stdout } = await run("callgrind_annotate", ["--threshold=100", path]);
  const [, total] = /^\s*([\d,]+) .*PROGRAM TOTALS/m.exec(stdout);
  const { sum } = await collector.api("/api/flame", { id, nodes: 1 });
  assert.ok(sum > 0);
  assert.equal(Number(total.replaceAll(",", "")), Math.round(sum * 100), "in units of 10 ns");
  return stdout;
}
