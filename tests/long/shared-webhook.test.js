// The collectors of one store all have the webhook, and agree on which of them posts.

import assert from "node:assert/strict";
import { test } from "node:test";
import { plantFindings, sleep, startClickhouse, startCollector, until } from "../support/index.js";
import { startHook } from "../support/webhook.js";

const ROUTES = ["/a", "/b", "/c", "/d"];
/** For each layout, longer than a collector takes to look for findings again and claim one. */
const LAYOUTS = [
  ["one server", {}, 3000],
  ["replicas", { replicas: 2 }, 25_000],
];

for (const [name, layout, quietMs] of LAYOUTS) {
  test(`three collectors on ${name} post each finding once`, async (t) => {
    const hook = await startHook(t, () => sleep(700, 200));
    const { url } = await startClickhouse(t, layout);
    const options = { args: ["--clickhouse", url], env: { FLEETPROF_WEBHOOK: hook.url } };
    await startCollector(t, options);
    await Promise.all([startCollector(t, options), startCollector(t, options)]);
    const findings = ROUTES.map((route) => ({ route }));
    await plantFindings(findings, url);
    await until(() => new Set(hook.routes()).size === ROUTES.length, { timeoutMs: 600_000 });
    await sleep(quietMs);
    assert.deepEqual(hook.routes().sort(), ROUTES);
  });
}
