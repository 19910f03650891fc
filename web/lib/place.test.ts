// Everything that travels through the URL.

import assert from "node:assert/strict";
import { test } from "node:test";
import { bandOver, parseBand } from "./latency-band";
import { compareHref, orderTerms, pathPattern, scopeOf } from "./links";
import { pipelineOf, withTransforms } from "./pipeline";
import { href, hrefWith, parsePlace } from "./place";
import { setSchema } from "./schema";
import { formatSelection, parseSelection, withTerms } from "./selection";
import { sourceLink } from "./source-link";
import {
  describeRange,
  periodBefore,
  resolveRange,
  snapRange,
  stepsOver,
  withCovered,
} from "./time-range";

const AWKWARD = ["", "a b", 'say "x"', "App\\Cart", "ends in \\", "a+b&c=d#e?%41", "é\n☃", "@view"];

test("any value survives the URL", () => {
  for (const value of AWKWARD) {
    const selection = [
      ["route", value],
      ["view!", value],
    ];
    const options = value ? { search: value } : {};
    const { hash } = new URL(`http://host/${href("route", selection, options)}`);
    assert.deepEqual(parsePlace(hash), { page: "route", selection, options });
  }
});

test("any value survives being written as text", () => {
  const selection = AWKWARD.map((value) => ["route", value]);
  assert.deepEqual(parseSelection(formatSelection(selection)), selection);
  const { options } = parsePlace(compareHref(selection, [["id", "1"]]));
  assert.deepEqual(parseSelection(options.before), selection);
});

test("text that is no selection is refused", () => {
  for (const text of ["shop", 'a="open', 'a="b"c', "=b"]) {
    assert.equal(parseSelection(text), undefined, text);
  }
  assert.deepEqual(parseSelection("  a=1   b!=2 "), [
    ["a", "1"],
    ["b!", "2"],
  ]);
});

test("a broken address leads to the first page", () => {
  for (const fragment of ["", "#", "#/nowhere", "#/constructor?%"]) {
    assert.equal(parsePlace(fragment).page, "fleet");
  }
});

test("options are changed and removed one by one", () => {
  const place = parsePlace("#/profile?route=/cart&@view=flame&@zoom=7");
  assert.equal(
    hrefWith(place, { zoom: undefined, metric: "cpu" }),
    "#/profile?route=/cart&@view=flame&@metric=cpu",
  );
  assert.deepEqual(withTerms([["constructor", "x"]], { a: "1" }).flat(), [
    "constructor",
    "x",
    "a",
    "1",
  ]);
});

test("transforms keep their order, and nothing else passes as one", () => {
  const transforms = [
    ["hide", "vendor/"],
    ["focus", "App\\Cart::*"],
  ];
  const options = { ...withTransforms([...transforms, ["limit", "1"]]), metric: "cpu" };
  setSchema({ transforms: transforms.map(([name]) => name) });
  assert.deepEqual(pipelineOf(options), [...transforms, ["metric", "cpu"]]);
});

test("moving between pages keeps the filters, and not what a page is about", () => {
  const selection = parseSelection("app=shop route=/cart id=1 kind!=trace region=eu from=-1d");
  const scope = (page) => formatSelection(scopeOf({ page, selection, options: {} }));
  assert.equal(scope("route"), "app=shop kind!=trace region=eu from=-1d");
  assert.equal(scope("fleet"), "app=shop route=/cart kind!=trace region=eu from=-1d");
  assert.equal(pathPattern("/cart/{id}/items"), "/cart/*/items");
  assert.equal(pathPattern("single.php"), "*");
});

test("a trace order names its agents and its route, and nothing that agents don't know", () => {
  const ordered = (text) => formatSelection(orderTerms(parseSelection(text)));
  assert.equal(ordered("type=job route=Mail app=shop from=-1d status=5xx"), "app=shop route=Mail");
  for (const route of ['""', "{other}", "/api/*"]) {
    assert.equal(ordered(`route=${route} type!=cli host=web-1`), "host=web-1");
  }
});

test("the period before is as long, and shares no minute with this one", () => {
  const nowS = 100_000 * 60 + 25;
  const before = periodBefore(parseSelection("app=shop from=-15m"), nowS);
  assert.deepEqual(resolveRange(before, nowS), [nowS - 25 - 1800, nowS - 25 - 900]);
  assert.equal(before[0].join(), "app,shop");
  assert.equal(periodBefore(parseSelection("release=v2"), nowS), undefined);
  assert.equal(periodBefore(parseSelection("from=0"), nowS), undefined);
  assert.equal(periodBefore(parseSelection("from=whenever"), nowS), undefined);
});

test("ranges are described as the server takes them", () => {
  const described = (text) => describeRange(parseSelection(text), 1e9);
  assert.equal(described(""), "Last hour");
  assert.equal(described("release=v2"), "All time");
  assert.equal(described("from=0"), "All time");
  assert.equal(described("release=v2 from=-7d"), "Last 7 days");
});

test("a fixed range grows to whole minutes, and is shown as it was covered", () => {
  const snapped = (text) => formatSelection(snapRange(parseSelection(text)));
  assert.equal(snapped("status=404 from=617 to=661"), "status=404 from=600 to=720");
  assert.equal(snapped("from=1970-01-01T00:10:17Z to=now"), "from=600 to=now");
  assert.equal(snapped("from=-90s to=720"), "from=-90s to=720");
  const covered = withCovered(parseSelection("from=600 to=-1h"), { from: "A", to: "B", notes: [] });
  assert.equal(formatSelection(covered), "from=A to=-1h");
});

test("a drag across a chart takes whole steps", () => {
  assert.deepEqual(stepsOver(590, 1850, 600), [600, 1800]);
  assert.deepEqual(stepsOver(1150, 1190, 600), [600, 1200]);
});

test("a drag across a histogram takes whole buckets", () => {
  const edges = [10, 20, 40, 80];
  assert.deepEqual(bandOver(edges, 0.5, 1.2), [10, 40]);
  assert.deepEqual(bandOver(edges, 3, 3), [40, 80]);
  assert.deepEqual(parseBand("10,40"), [10, 40]);
  assert.equal(parseBand("40,10"), undefined);
});

test("a source link can't be bent by a file's name", () => {
  const source = { file: "src/a b#{line}.php", line: 7, release: "v1/2" };
  assert.equal(
    sourceLink("https://example.com/{release}/{file}#L{line}", source),
    "https://example.com/v1/2/src/a%20b%23%7Bline%7D.php#L7",
  );
  for (const template of ["", "{file}", "javascript://%0A{file}"]) {
    assert.equal(sourceLink(template, source), undefined);
  }
});
