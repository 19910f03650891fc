// Each export, read by the tool that it is for.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { before, test } from "node:test";
import { pathToFileURL } from "node:url";
import {
  fleetprof,
  php,
  pprofTop,
  root,
  run,
  startBrowser,
  tempDir,
  tempFile,
  workload,
} from "../support/index.js";

const HOSTILE = `<img src=x onerror="alert('&')"> ==> \\n\u001b[2J\uffff`;
const sources = {};

async function functionsOf(source) {
  return JSON.parse((await fleetprof(["top", "--json", ...source])).stdout);
}

async function exported(source, name) {
  const path = join(tempDir(), name);
  await fleetprof(["export", ...source, "-o", path]);
  return path;
}

async function trace(script) {
  const path = join(tempDir(), "trace.fprof");
  await php(script, { ini: { "profiler.enabled": 1, "profiler.output": path } });
  return [path];
}

before(async () => {
  sources["a trace of Twig"] = await trace(workload("twig"));
  const stacks = `a;shared;x 3\nb;shared;y 5\nb;f;f;g;f 7\nb 1\na;${HOSTILE} 2\n`;
  sources["samples with recursion and a hostile name"] = [
    tempFile("stacks.folded", stacks),
    "--sample-ms=10",
  ];
});

/** Runs `check` on each source, with our own totals and our busiest functions. */
async function forEachSource(t, check) {
  for (const [name, source] of Object.entries(sources)) {
    const { sum, functions } = await functionsOf(source);
    await t.test(name, () => check(source, sum, functions.slice(0, 5)));
  }
}

test("callgrind_annotate agrees with our totals", (t) =>
  forEachSource(t, async (source, sumUs, functions) => {
    const file = await exported(source, "callgrind.out");
    const { stdout, stderr } = await run("callgrind_annotate", [
      "--threshold=100",
      "--auto=no",
      file,
    ]);
    const microseconds = (ending) => {
      const line = stdout.split("\n").find((text) => text.trimEnd().endsWith(ending));
      return Number(line.match(/[\d,]+/)[0].replaceAll(",", "")) / 100;
    };
    assert.equal(stderr, "");
    assert.ok(Math.abs(microseconds("PROGRAM TOTALS") - sumUs) <= sumUs * 1e-4);
    for (const { name, self } of functions) {
      assert.ok(Math.abs(microseconds(`:${name}`) - self) <= 0.02, name);
    }
  }));

test("callgrind_annotate finds the page's memory, in all and under {main}", async () => {
  const source = sources["a trace of Twig"];
  const { sum, functions } = await functionsOf([...source, "--metric=memory"]);
  const file = await exported(source, "callgrind.out");
  const options = ["--inclusive=yes", "--threshold=100", "--auto=no", "--show=Memory_(bytes)"];
  const { stdout } = await run("callgrind_annotate", [...options, file]);
  assert.ok(functions.some(({ self }) => self < 0));
  for (const ending of ["PROGRAM TOTALS", ":{main}"]) {
    const line = stdout.split("\n").find((text) => text.trimEnd().endsWith(ending));
    assert.equal(Number(line.match(/[\d,]+/)[0].replaceAll(",", "")), sum, ending);
  }
});

test("a callgrind file has one root, one file for each function, units, and real counts", (t) =>
  forEachSource(t, async (source) => {
    const text = readFileSync(await exported(source, "callgrind.out"), "utf8");
    const ids = (pattern) => [...text.matchAll(pattern)].map((match) => match.slice(1));
    const callees = new Set(ids(/^cfn=\((\d+)\)/gm).flat());
    const blocks = ids(/^fl=\((\d+)\).*\nfn=\((\d+)\)/gm);
    const files = new Map(blocks.map(([file, name]) => [name, file]));
    assert.match(text, /^events: Time_\(10ns\)/m);
    assert.equal([...files.keys()].filter((name) => !callees.has(name)).length, 1);
    for (const [file, name] of [...blocks, ...ids(/^cf[il]=\((\d+)\).*\ncfn=\((\d+)\)/gm)]) {
      assert.equal(files.get(name), file);
    }
    assert.match(text, /^calls=[1-9]/m);
    assert.doesNotMatch(text, /^calls=0/m);
  }));

test("go tool pprof agrees with our totals", (t) =>
  forEachSource(t, async (source, sumUs, functions) => {
    const file = await exported(source, "profile.pb.gz");
    const { text, sum, costs } = await pprofTop(file);
    assert.match(text, /^Type: wall$/m);
    assert.equal(sum, Math.round(sumUs * 1000));
    for (const { name, self, total } of functions) {
      assert.deepEqual(costs.get(name), [Math.round(self * 1000), Math.round(total * 1000)], name);
    }
  }));

test("speedscope agrees with our totals", async (t) => {
  const browser = await startBrowser(t);
  const app = pathToFileURL(join(root, "node_modules/speedscope/dist/release/index.html"));
  await forEachSource(t, async (source, sumUs, functions) => {
    const page = await browser.newPage({ viewport: { width: 1200, height: 900 } });
    await page.goto(app.href);
    await page.setInputFiles("input[type=file]", await exported(source, "p.speedscope.json"));
    await page.getByText("Sandwich").click();
    await page.getByText("Symbol Name").waitFor();
    // It shows three or four digits.
    const assertShows = (text, us) => {
      const [, number, unit] = text.match(/([\d.]+)(ns|µs|ms|s)/);
      const scale = { ns: 0.001, µs: 1, ms: 1000, s: 1e6 }[unit];
      assert.ok(Math.abs(number * scale - us) <= scale * 0.0051, `${text} is not ${us} us`);
    };
    const cells = (name) =>
      page
        .locator("tr", { has: page.getByText(name, { exact: true }) })
        .locator("td")
        .allInnerTexts();
    for (const { name, self, total } of functions) {
      const shown = await cells(name);
      assertShows(shown[0], total);
      assertShows(shown[1], self);
    }
    await page.getByText("Total", { exact: true }).click();
    await page.getByText("{main}", { exact: true }).waitFor();
    assertShows((await cells("{main}"))[0], sumUs);
    await page.close();
  });
});

test("folded stacks, XHProf JSON and .fprof hold our totals", (t) =>
  forEachSource(t, async (source, sumUs, functions) => {
    const folded = await functionsOf([await exported(source, "p.folded"), "--sample-ms=0.000001"]);
    const again = await functionsOf([await exported(source, "p.fprof")]);
    const edges = JSON.parse(readFileSync(await exported(source, "p.xhprof.json"), "utf8"));
    assert.equal(folded.sum, sumUs);
    assert.equal(folded.functions[0].self, functions[0].self);
    assert.deepEqual(again.functions.slice(0, 5), functions);
    assert.equal(edges["main()"].wt, Math.round(sumUs));
    for (const [key, { ct }] of Object.entries(edges)) {
      assert.equal(key.split("==>").length, key === "main()" ? 1 : 2, key);
      assert.ok(ct >= 1);
    }
  }));

test("the SVG is well-formed, and its names are text", (t) =>
  forEachSource(t, async (source, _, functions) => {
    const file = await exported(source, "flame.svg");
    const query = async (path) => (await run("xmllint", ["--xpath", path, file])).stdout;
    const kinds = ["svg", "g", "rect", "text", "title"].map((name) => `local-name()!='${name}'`);
    assert.equal(Number(await query(`count(//*[${kinds.join(" and ")}])`)), 0);
    assert.ok((await query("string(/)")).includes(`${functions[0].name}: `));
  }));

test("a file name with a newline, a semicolon or an escape stays one name", async () => {
  const folder = tempDir({
    "main.php": `<?php require __DIR__ . "/a;b\\n\\e[2J\\"<.php";`,
    'a;b\n\u001b[2J"<.php': "<?php usleep(1000);",
  });
  const source = await trace(join(folder, "main.php"));
  for (const command of [["top"], ["top", "-r", "flame"], ["export", "-f", "callgrind"]]) {
    const { stdout } = await fleetprof([...command, ...source]);
    assert.ok(stdout.includes('{file:a;b\\x0a\\x1b[2J"<.php}'), stdout);
    assert.ok(!stdout.includes("\u001b"));
  }
  const { stdout } = await fleetprof(["export", "-f", "folded", ...source]);
  assert.match(stdout, /^\{main\};\{file:a\\x3bb[^;\n]*\};usleep \d+$/m);
});

test("a route with markup, a quote or a newline stays text in the exports that name it", async () => {
  const script = tempFile("route.php", '<?php profiler_route("<img src=x>;\\"\\nevents: x");');
  const source = await trace(script);
  const shown = '<img src=x>;"\\x0aevents: x';
  const text = async (name) => readFileSync(await exported(source, name), "utf8");
  const svg = await exported(source, "flame.svg");
  assert.ok((await run("xmllint", ["--xpath", "string(/)", svg])).stdout.includes(shown));
  assert.equal(JSON.parse(await text("p.speedscope.json")).name, shown);
  assert.equal((await text("callgrind.out")).match(/^events:/gm).length, 1);
  assert.equal((await functionsOf(source)).labels.route, shown);
});
