// Every page of a site that is too busy to keep each request, while its requests go on arriving.

import assert from "node:assert/strict";
import { test } from "node:test";
import {
  counted,
  sleep,
  startBrowser,
  startCollector,
  startFpm,
  until,
  variedPage,
} from "../support/index.js";
import { link, openPage, rowsOf, selectedIn, settled, shows } from "./viewer.js";

const BEFORE = 2500;

test("a busy site", async (t) => {
  const [collector, browser] = await Promise.all([startCollector(t), startBrowser(t)]);
  const ini = { "profiler.collector": collector.address, "profiler.sample_ms": 1 };
  const [fpm, script] = [await startFpm(t, { ini, workers: 4 }), variedPage()];
  const ledger = { requests: 0, errors: 0 };
  const visit = async () => {
    const { status } = await fpm.request(script, { uri: "/5?fail" });
    ledger.requests++;
    ledger.errors += Number(status === 500);
  };
  const visitors = (goesOn) =>
    Promise.all(
      [1, 2, 3, 4].map(async () => {
        while (await goesOn()) await visit();
      }),
    );
  await visitors(() => ledger.requests < BEFORE);
  await until(async () => (await counted(collector)) >= BEFORE);

  const page = await openPage(t, browser, collector.loginUrl);
  let isBrowsing = true;
  const traffic = visitors(() => sleep(20).then(() => isBrowsing));
  try {
    await link(page, "/5").click();
    await shows(page.getByRole("region", { name: "Failures" }), /([\d,]+) of \1 requests/);
    await shows(page.locator("footer"), /of [\d,]+ that ran/);
    await page.getByRole("button", { name: "Trace", exact: true }).click();
    await page.getByText("3 of 3 traces arrived").waitFor();
    await rowsOf(page, "Traces that arrived").first().getByRole("link").click();
    await shows(selectedIn(page), "{main}");
    for (const name of ["Running", "Requests", "Profile", "Compare", "Status", "Fleet"]) {
      await page.getByRole("banner").getByRole("link", { name, exact: true }).click();
      await settled(page);
      assert.deepEqual(await page.getByRole("alert").allTextContents(), [], name);
    }
  } finally {
    isBrowsing = false;
    await traffic;
  }

  await until(async () => (await counted(collector)) === ledger.requests);
  await page.getByRole("button", { name: "Refresh" }).click();
  for (const [name, count] of Object.entries({
    Requests: ledger.requests,
    Errors: ledger.errors,
  })) {
    await shows(page.getByRole("region", { name, exact: true }), count.toLocaleString("en-US"));
  }
  assert.deepEqual(page.problems, []);
});
