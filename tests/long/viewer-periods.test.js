// The store counts by the minute, so two periods take waiting for the clock.

import { test } from "node:test";
import { assertSound, openPage, rowsOf, shows } from "../browser/viewer.js";
import { counted, php, sleep, startBrowser, startCollector, until } from "../support/index.js";

const PERIOD_S = 600;

test("a route shows its change against the period before, which leads to the cause", async (t) => {
  const [collector, browser] = await Promise.all([startCollector(t), startBrowser(t)]);
  const serve = (sleepUs) =>
    php(
      `<?php for ($n = 0; $n < 10; $n++) { profiler_begin("/cart"); usleep(${sleepUs}); profiler_end(); }`,
      { ini: { "profiler.collector": collector.address, "profiler.sample_ms": 1 } },
    );
  await serve(5000);
  const from = 60 * Math.ceil(Date.now() / 60_000);
  await sleep(1000 * from - Date.now() + 100);
  await serve(200_000);
  await until(async () => (await counted(collector, { route: "/cart" })) === 20);

  const url = `${collector.loginUrl}#/fleet?from=${from}&to=${from + PERIOD_S}`;
  const page = await openPage(t, browser, url);
  const change = rowsOf(page, "Routes")
    .filter({ hasText: "/cart" })
    .getByText(/^[\d.]+×$/);
  await change.waitFor();
  await assertSound(page);
  await change.click();
  await shows(page.locator(".verdict"), /Largest regression\s*usleep/);
});
