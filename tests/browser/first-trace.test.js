// The whole way: WordPress, php-fpm, the collector, Chromium and callgrind_annotate.

import assert from "node:assert/strict";
import { test } from "node:test";
import { startBrowser, startCollector } from "../support/index.js";
import { startSite } from "./site.js";
import {
  assertCallgrindAgrees,
  assertSound,
  clickBox,
  link,
  openPage,
  rowsOf,
  shows,
} from "./viewer.js";

test("the first trace of WordPress appears, is drawn, and downloads as callgrind", async (t) => {
  const collector = await startCollector(t);
  const [site, browser] = await Promise.all([startSite(t, collector), startBrowser(t)]);
  const page = await openPage(t, browser, collector.loginUrl);
  await shows(page.locator("pre"), `profiler.collector="${collector.address}"`);
  await assertSound(page);

  const visit = await site.deploy("v1", { "profiler.enabled": 1 });
  assert.match(`${(await visit("/")).body}`, /A test site/);
  await rowsOf(page, "Routes").waitFor();

  await link(page, "Requests").click();
  await assertSound(page);
  await rowsOf(page, "Requests").filter({ hasText: "Trace" }).getByRole("link").click();
  const selected = page.getByRole("region", { name: "Selected function" });
  await shows(selected, "{main}");
  await clickBox(page, 1, 0.1);
  await shows(selected, "wp-blog-header.php");
  await assertSound(page);

  assert.match(await assertCallgrindAgrees(page, collector), /WP_Hook::apply_filters/);
});
