// From a route's failures, and from a trace id, to one request.

import { test } from "node:test";
import { startBrowser, startIncident } from "../support/index.js";
import { assertSound, link, openPage, shows } from "./viewer.js";

const TRACE_ID = "4bf92f3577b34da6a3ce929d0e0e4736";
const traceparent = `00-${TRACE_ID}-00f067aa0ba902b7-01`;

test("a route lists its causes, and a trace id finds its request", async (t) => {
  const { collector, nginx, get } = await startIncident(t, { ini: { display_errors: 0 } });
  const browser = await startBrowser(t);
  // No action has this name, so its `match` throws.
  await get("/done");
  await fetch(`${nginx.url}/done`, { headers: { traceparent } });
  const [{ route }] = await collector.profiles(2);
  const page = await openPage(t, browser, collector.loginUrl);
  await link(page, route).click();

  const failures = page.getByRole("region", { name: "Failures" });
  await shows(failures, /2 of 2 requests\s*2\s*UnhandledMatchError\s*actions\.php:\d+/);
  await failures.getByText("UnhandledMatchError").click();
  await shows(failures.getByRole("list"), /^act\s*actions\.php:\d+\s*\{main\}/);
  await assertSound(page);

  await page.getByRole("button", { name: "Find a request" }).click();
  const box = page.getByLabel("Trace id or profile id");
  await box.fill("f".repeat(32));
  await box.press("Enter");
  await page.getByText(/was not kept/).waitFor();
  await box.fill(traceparent);
  await box.press("Enter");
  await shows(page.getByRole("region", { name: "Why it failed" }), /UnhandledMatchError/);
  await shows(page.getByRole("main"), new RegExp(TRACE_ID));
  await page.setViewportSize({ width: 360, height: 740 });
  await assertSound(page);
});
