// Connecting a site from the empty page, and asking it for traces.

import assert from "node:assert/strict";
import { test } from "node:test";
import {
  counted,
  phpArgs,
  phpBuild,
  startBrowser,
  startCollector,
  startFpm,
  tempDir,
  tempFile,
  until,
  visit,
} from "../support/index.js";
import { link, openPage, shows } from "./viewer.js";

test("the first minutes", async (t) => {
  const browser = await startBrowser(t);
  const collector = await startCollector(t, { env: { PHP_INI_SCAN_DIR: tempDir() } });
  const page = await openPage(t, browser, collector.loginUrl);
  const orders = async () => (await collector.api("/api/status")).orders;

  await t.test("the doctor's own request leaves the page empty", async () => {
    const php = [phpBuild().cli, ...phpArgs({ ini: { "profiler.collector": collector.address } })];
    const { stdout } = await collector.cli(["doctor", "--timeout", "60s", ...php]);
    assert.match(stdout, /A request sent to .* arrived/);
    await collector.stop();
    await collector.start();
    await page.reload();
    await page.getByText("Waiting for the first request").waitFor();
  });

  await t.test("the page's lines connect php-fpm, and warn of its user", async () => {
    await page.getByText("Other users can’t reach this socket").waitFor();
    await shows(page.locator("pre"), "extension=");
    const lines = await page.locator("pre").textContent();
    const { extension, ...ini } = Object.fromEntries(
      lines.split("\n").map((line) => line.replaceAll('"', "").split("=")),
    );
    const fpm = await startFpm(t, { profiler: false, extensions: [extension], ini });
    const script = tempFile(
      "cart.php",
      "<?php profiler_route('cart'); profiler_label('plan', 'pro');",
    );
    await visit(fpm, script, 2);
    await until(async () => (await counted(collector)) === 2);
    const { labels } = await collector.api("/api/labels");
    assert.deepEqual(
      labels.app.map(({ value }) => value),
      ["my-app"],
    );
  });

  await t.test("a filter by a request's label gets a reason, and one order to cancel", async () => {
    await link(page, "cart").click();
    await page.goto(`${page.url()}&plan=pro`);
    const button = page.getByRole("button", { name: "Trace", exact: true });
    await button.dblclick();
    await page.getByText(/If plan comes from profiler_label/).waitFor();
    await page.getByRole("button", { name: "Cancel" }).click();
    await until(() => button.isEnabled());
    assert.deepEqual(
      (await orders()).map(({ state }) => state),
      ["cancelled"],
    );
  });

  await t.test("where the package loads the extension, the lines don't", async (t) => {
    const folder = tempDir({ "20-profiler.ini": "extension=profiler.so\n" });
    const packaged = await startCollector(t, { env: { PHP_INI_SCAN_DIR: folder } });
    const lines = (await openPage(t, browser, packaged.loginUrl)).locator("pre");
    await shows(lines, "profiler.collector=");
    assert.doesNotMatch(await lines.textContent(), /extension/);
  });
});
