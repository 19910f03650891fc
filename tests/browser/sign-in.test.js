// One sign-in, across reloads, tabs and downloads, and as another port of the host sees it.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { test } from "node:test";
import { httpRequest, startBrowser, startCollector } from "../support/index.js";
import { download, link } from "./viewer.js";

test("a sign-in lasts over reloads and tabs, is of no use to another port, and ends", async (t) => {
  const collector = await startCollector(t);
  await collector.fetch("/api/import?sample_ms=1", { method: "POST", body: "main;work 3\n" });
  const [{ id }] = await collector.profiles(1);
  const context = await (await startBrowser(t)).newContext();
  const open = async (url) => {
    const page = await context.newPage();
    await page.goto(url);
    return page;
  };
  const callgrind = (page) => link(page, "Download callgrind");

  const first = await open(`${collector.loginUrl}#/profile?id=${id}`);
  await callgrind(first).waitFor();
  assert.equal(first.url(), `${collector.url}/#/profile?id=${id}`);
  await first.reload();
  assert.match(readFileSync(await download(first, callgrind(first)), "utf8"), /work/);
  const second = await open(`${collector.url}/?key=stale#/profile?id=${id}`);
  await callgrind(second).waitFor();

  let cookie;
  const neighbour = createServer((request, response) => {
    cookie = request.headers.cookie;
    response.writeHead(200, { "content-type": "text/html" }).end("Another site");
  });
  await once(neighbour.listen(0, "127.0.0.1"), "listening");
  t.after(() => neighbour.close().closeAllConnections());
  const other = await open(`http://127.0.0.1:${neighbour.address().port}/`);
  assert.match(cookie, /^fleetprof_session/);
  assert.equal(await other.evaluate(() => localStorage.length), 0);
  const status = await httpRequest(`${collector.url}/api/status`, { headers: { cookie } });
  assert.equal(status.status, 401);

  await first.getByRole("button", { name: "Settings" }).click();
  await first.getByRole("button", { name: "Sign out" }).click();
  await second.getByLabel("Token").fill(collector.token);
  await second.keyboard.press("Enter");
  assert.match(readFileSync(await download(first, callgrind(first)), "utf8"), /work/);
});
