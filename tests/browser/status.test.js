// The viewer tells the truth about the collector, and comes back when the collector does.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import {
  deliveryStats,
  php,
  Scope,
  startBrowser,
  startCgi,
  startCollector,
  tempFile,
} from "../support/index.js";
import { assertSound, link, openPage, rowsOf, shows } from "./viewer.js";

const scope = new Scope();
let browser;

before(async () => {
  browser = await startBrowser(scope);
});
after(() => scope.close());

test("a pause is shown with the resumes that followed it", async (t) => {
  const collector = await startCollector(t);
  await collector.cli(["pause"]);
  await collector.cli(["resume", "host=web-1"]);
  const page = await openPage(t, browser, `${collector.loginUrl}#/status`);
  await shows(page.getByRole("note"), "Recording is paused for every agent, except host=web-1.");
  const { stdout } = await collector.cli(["doctor"], { check: false });
  assert.match(stdout, /Some agents are paused/);
  await collector.cli(["resume"]);
  await page.getByRole("note").waitFor({ state: "detached" });
});

test("figures are marked as stale while the collector hangs, or is down", async (t) => {
  const collector = await startCollector(t);
  const page = await openPage(t, browser, `${collector.loginUrl}#/status`);
  const figures = page.getByText("Requests received");
  const mark = page.getByRole("alert");
  await figures.waitFor();

  collector.child.kill("SIGSTOP");
  await shows(mark, /as it was at \d\d?:\d\d:\d\d.*not answering/);
  assert.ok(await figures.isVisible());
  await assertSound(page);
  collector.child.kill("SIGCONT");
  await mark.waitFor({ state: "detached" });

  await collector.stop();
  await shows(mark, /as it was at .*did not answer/);
  assert.ok(await figures.isVisible());
  await collector.start();
  await mark.waitFor({ state: "detached" });
});

test("a poll that is never answered is given up, and made again", async (t) => {
  const collector = await startCollector(t);
  const page = await openPage(t, browser, collector.loginUrl);
  await link(page, "Status").waitFor();
  await page.clock.install();
  await page.route(/api\/status$/, () => {}, { times: 1 });
  await Promise.all([page.waitForRequest(/api\/status$/), link(page, "Status").click()]);
  await page.clock.fastForward(31_000);
  await shows(page.getByRole("alert"), /did not answer/);
  await page.getByText("Requests received").waitFor();
});

test("the waiting page outlasts a restart", async (t) => {
  const collector = await startCollector(t);
  const page = await openPage(t, browser, collector.loginUrl);
  await page.getByText("Waiting for the first request").waitFor();
  await collector.stop();
  await shows(page.getByRole("alert"), /did not answer/);
  await collector.start();
  const ini = { "profiler.collector": collector.address };
  await php("<?php profiler_route('/first');", { ini });
  await link(page, "/first").waitFor();
});

test("the viewer starts although its first questions fail, and keeps the link's key", async (t) => {
  const collector = await startCollector(t);
  const page = await openPage(t, browser, "about:blank");
  await page.route(/\/session$/, (route) => route.abort(), { times: 1 });
  await page.route(/\/schema$/, (route) => route.fulfill({ status: 502 }), { times: 1 });
  await page.goto(collector.loginUrl);
  await page.getByText("Waiting for the collector").waitFor();
  await shows(page.locator(".setup"), /callgrind/i);
});

test("finished scripts give way to live agents, and can all be listed", async (t) => {
  const collector = await startCollector(t);
  const ini = { "profiler.collector": collector.address };
  const worker = await startCgi(t, { ini: { ...ini, "profiler.app": "shop" } });
  await worker.request(tempFile("page.php", "<?php"));
  await deliveryStats(collector, ({ received }) => received === 1);
  const scripts = `<?php for ($i = 0; $i < 205; $i++) {
    if (pcntl_fork() === 0) exit;
    pcntl_wait($status);
  }`;
  await php(scripts, { ini: { ...ini, "profiler.app": "cron" } });
  await deliveryStats(collector, (s) => s.agents_left_out === 7 && s.agents_connected === 1);

  const page = await openPage(t, browser, `${collector.loginUrl}#/status`);
  await shows(rowsOf(page, "Agents").first(), /shop.*Connected/s);
  const card = page.getByRole("region", { name: "Agents" }).first();
  await shows(card, "200 of 207");
  await card.getByRole("button", { name: "Show all" }).click();
  await card.getByText("200 of 207").waitFor({ state: "detached" });
  await assertSound(page);
});
