// The viewer beside speedscope, on one real trace of over 100,000 call paths.
//
// Options: --rounds N (5)

import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { basename, extname, join } from "node:path";
import { parseArgs } from "node:util";
import { settled } from "../browser/viewer.js";
import {
  figure,
  median,
  php,
  root,
  startBrowser,
  startCollector,
  withScope,
  workload,
} from "../support/index.js";
import { timeFrames, watchForFirstFlame } from "./browser/probes.js";

const { values } = parseArgs({ options: { rounds: { type: "string", default: "5" } } });
const TYPES = { ".html": "text/html", ".js": "text/javascript", ".css": "text/css" };
const ZOOMS = [-12, 12].flatMap((turn) => Array(40).fill(turn));
const SEARCHES = ["prettyprint", "node", "e"].flatMap((word) =>
  [...word].map((_, index) => word.slice(0, index + 1)),
);

/**
 * PHP-Parser, run from many functions so that each run has its own call paths. Only paths with
 * some time are drawn, and their number varies, so runs are added until there are enough.
 */
async function record(collector, runs = 12) {
  const program = JSON.stringify(workload("php-parser"));
  const run = (_, n) => `function run${n}() { require ${program}; } run${n}();`;
  const app = `runs-${runs}`;
  await php(`<?php ${Array.from({ length: runs }, run).join("\n")}`, {
    ini: {
      "profiler.enabled": 1,
      "profiler.max_frames": 1_000_000,
      "profiler.collector": collector.address,
      "profiler.app": app,
    },
  });
  const [{ id }] = await collector.profiles(1, { app });
  const { node_count: nodes } = await collector.api("/api/flame", { id, nodes: 1 });
  if (nodes < 100_000 && runs > 30) throw new Error(`the trace has only ${nodes} call paths`);
  return nodes < 100_000 ? record(collector, runs + 3) : { id, nodes };
}

/** Serves speedscope and a profile that is ready in memory, and gives the page that opens it. */
async function serveSpeedscope(scope, profile) {
  const folder = join(root, "node_modules/speedscope/dist/release");
  const server = createServer(async (request, response) => {
    const name = basename(request.url);
    const body = name === "trace.json" ? profile : await readFile(join(folder, name));
    response.writeHead(200, { "content-type": TYPES[extname(name)] ?? "text/plain" }).end(body);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  scope.after(() => {
    server.close();
    server.closeAllConnections();
  });
  return `http://127.0.0.1:${server.address().port}/index.html#profileURL=trace.json&view=left-heavy`;
}

/** Opens `url` with an empty cache, and hands the page to `measure` once it has a flame graph. */
async function visit(browser, url, measure) {
  const context = await browser.newContext({ viewport: { width: 1440, height: 900 } });
  const page = await context.newPage();
  await page.addInitScript(watchForFirstFlame);
  await page.goto(url, { waitUntil: "domcontentloaded" });
  const firstFlameMs = await page.evaluate(() => window.firstFlameMs);
  const result = measure ? await measure(page) : firstFlameMs;
  await context.close();
  return result;
}

async function frames(page) {
  await page.keyboard.press("Control+f");
  const startMs = performance.now();
  await page.keyboard.type("x");
  // In our viewer, that loads every call path.
  await (page.url().includes("profileURL") ? page.waitForTimeout(500) : settled(page));
  const detailMs = performance.now() - startMs;
  const search = await page.evaluate(timeFrames, [...SEARCHES, ...SEARCHES, ""]);
  return { detailMs, search, zoom: await page.evaluate(timeFrames, ZOOMS) };
}

const p95 = (times) => [...times].sort((a, b) => a - b)[Math.ceil(0.95 * times.length) - 1];

await withScope(async (scope) => {
  const [collector, browser] = await Promise.all([startCollector(scope), startBrowser(scope)]);
  const { id, nodes } = await record(collector);
  const exported = await collector.fetch(`/api/export/speedscope?id=${id}`);
  const theirs = await serveSpeedscope(scope, Buffer.from(await exported.arrayBuffer()));
  const ours = `${collector.loginUrl}#/profile?id=${id}`;

  const rounds = [];
  for (let round = 0; round < Number(values.rounds); round++) {
    rounds.push([await visit(browser, ours), await visit(browser, theirs)]);
  }
  figure({
    name: `first flame graph, ${nodes.toLocaleString("en-US")} call paths`,
    value: median(rounds.map(([our]) => our)),
    unit: "ms",
    peers: { speedscope: median(rounds.map(([, their]) => their)) },
  });
  figure({
    name: "  times as soon as speedscope",
    value: median(rounds.map(([our, their]) => their / our)),
    unit: "x",
    atLeast: 5,
  });

  const [our, their] = [await visit(browser, ours, frames), await visit(browser, theirs, frames)];
  figure({ name: "first search, which loads the smaller paths", value: our.detailMs, unit: "ms" });
  for (const action of ["zoom", "search"]) {
    figure({
      name: `a frame of ${action}, 95th percentile`,
      value: p95(our[action]),
      unit: "ms",
      atMost: 16,
      peers: { speedscope: p95(their[action]) },
      note: `medians ${median(our[action]).toFixed(1)} and ${median(their[action]).toFixed(1)}`,
    });
  }
});
