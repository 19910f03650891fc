// Photographs every view on real WordPress data, for a person to look at.
//
// Usage: node tests/browser/screenshots.js FOLDER

import { join } from "node:path";
import { php, startBrowser, startCollector, withScope } from "../support/index.js";
import { startCheckout, startSite } from "./site.js";
import { openPage, rowsOf, settled } from "./viewer.js";

const ROUNDS = 15;
const SIZES = { wide: { width: 1440, height: 900 }, narrow: { width: 390, height: 800 } };

async function fill(scope, collector) {
  const site = await startSite(scope, collector);
  for (const release of ["v1", "v2"]) {
    const visit = await site.deploy(release, { "profiler.trace_one_in": 10 });
    for (let round = 0; round < ROUNDS; round++) {
      for (const path of site.paths) await visit(path);
    }
    await visit("/?fail");
    await site.untilCounted(ROUNDS * site.paths.length + 1, { release });
  }
  await site.work("v2");
  const checkout = await startCheckout(scope, collector);
  await checkout("v2", { "profiler.enabled": 1, "profiler.app": "blog" });
  await php("<?php $rows = range(1, 50000); profiler_snapshot();", {
    ini: { "profiler.collector": collector.address, "profiler.app": "blog" },
  });
}

async function views(collector) {
  const traces = await collector.profiles(1, { kind: "trace", type: "web", release: "v2" });
  const { id, route } = traces.find(
    (trace) => trace.route.startsWith("template:") && !trace.failed,
  );
  const profile = (view) => `profile?id=${id}&@view=${view}`;
  const { functions } = await collector.api("/api/functions", { id, limit: 20 });
  const [checkout] = await collector.profiles(1, { route: "/checkout" });
  const [snapshot] = await collector.profiles(1, { kind: "heap" });
  return {
    fleet: "fleet",
    route: `route?route=${encodeURIComponent(route)}`,
    requests: "requests",
    flame: profile("flame"),
    search: `${profile("flame")}&@search=wpdb`,
    inverted: profile("inverted"),
    functions: `${profile("functions")}&@function=${functions[2].id}`,
    timeline: profile("timeline"),
    queries: profile("queries"),
    "queries-of-every-kind": `profile?id=${checkout.id}&@view=queries`,
    "timeline-of-every-kind": `profile?id=${checkout.id}&@view=timeline`,
    lines: `${profile("lines")}&@function=${functions.find(({ file }) => file).id}`,
    heap: `profile?id=${snapshot.id}`,
    running: "running",
    counters: profile("counters"),
    compare: "compare?@before=release%3Dv1&@after=release%3Dv2",
    choose: "compare",
    status: "status",
    empty: "fleet?app=nothing",
  };
}

await withScope(async (scope) => {
  const [collector, browser] = await Promise.all([startCollector(scope), startBrowser(scope)]);
  await fill(scope, collector);
  const places = await views(collector);
  for (const [size, viewport] of Object.entries(SIZES)) {
    for (const colorScheme of ["light", "dark"]) {
      const page = await openPage(scope, browser, collector.loginUrl, { viewport, colorScheme });
      for (const [name, place] of Object.entries(places)) {
        await page.goto(`${collector.url}/#/${place}`);
        await settled(page);
        if (name === "queries") await rowsOf(page, "Queries").first().click();
        const path = join(process.argv[2], `${name}-${size}-${colorScheme}.png`);
        await page.screenshot({ path, fullPage: true });
      }
    }
  }
});
