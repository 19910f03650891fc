// The page tells an exact figure from an estimate, and says when it has neither.

import assert from "node:assert/strict";
import { test } from "node:test";
import { startBrowser, startTwoRegions, TWO_REGIONS } from "../support/index.js";
import { assertSound, openPage, rowsOf, settled, shows } from "./viewer.js";

test("exact figures, estimates and refusals", async (t) => {
  const [browser, collector] = await Promise.all([startBrowser(t), startTwoRegions(t)]);
  const page = await openPage(t, browser, collector.loginUrl);
  const requests = page.getByRole("region", { name: "Requests" });
  const open = async (terms) => {
    await settled(page);
    await page.evaluate((hash) => location.assign(hash), `#/fleet?${terms}`);
  };

  await open("plan=pro&region=us");
  await shows(requests, new RegExp(`Requests${TWO_REGIONS.each / 2}$`));
  await shows(page.getByRole("note"), /estimate, from a fair sample.*percentage points/);

  await open("user=*1*");
  await shows(requests, /≈[\d,]+ ±\d/);
  await shows(rowsOf(page, "Routes"), /≈.*±/);
  await assertSound(page);

  await open("user=nobody");
  await shows(page.getByRole("main"), /can’t be answered.*too few requests/);
  assert.equal(await requests.count(), 0);

  // The journal has these seconds today, but would not have them tomorrow.
  const nowS = Math.floor(Date.now() / 1000);
  const asked = page.waitForRequest(/api\/histogram\?region=eu/);
  await open(`region=eu&from=${nowS - 200.5}&to=${nowS + 0.5}`);
  const { searchParams } = new URL((await asked).url());
  assert.deepEqual([searchParams.get("from") % 60, searchParams.get("to") % 60], [0, 0]);
});
