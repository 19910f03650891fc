// The page of running requests, during an incident.

import assert from "node:assert/strict";
import { test } from "node:test";
import { startBrowser, startIncident, startTarpit } from "../support/index.js";
import { assertSound, link, openPage, rowsOf, shows } from "./viewer.js";

test("the largest group comes first, and the page follows the incident", async (t) => {
  const { collector, get, running } = await startIncident(t, { workers: 4 });
  const [tarpit, browser] = await Promise.all([startTarpit(t), startBrowser(t)]);
  const page = await openPage(t, browser, collector.loginUrl);
  await link(page, "Running").click();
  await shows(page.getByRole("main"), "Nothing is running long");

  const requests = ["socket", "fetch", "fetch", "fetch"].map((name) =>
    get(`/${name}?port=${tarpit.port}`),
  );
  await running(4);
  await shows(
    page.getByRole("region", { name: "1 request in fread" }),
    /read_socket\s*actions\.php:\d+/,
  );
  await shows(page.getByRole("region").first(), /^3 requests in curl_exec.*on \/fetch.*\/quick/);
  await page.getByRole("button", { name: "Pause" }).click();
  assert.equal(await rowsOf(page, "Running requests").count(), 4);
  assert.match(await rowsOf(page, "Hosts").textContent(), /44100%4$/);
  await assertSound(page);
  await page.setViewportSize({ width: 360, height: 740 });
  await assertSound(page);

  tarpit.release();
  await Promise.all(requests);
  await running(0);
  assert.equal(await page.getByRole("region", { name: /requests? in/ }).count(), 2);
  await page.getByRole("button", { name: "Resume" }).click();
  await shows(page.getByRole("main"), "Nothing is running long");
});
