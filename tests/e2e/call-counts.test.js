// Xdebug is the independent witness: on real programs, it and we must count the same calls.

import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { test } from "node:test";
import {
  fleetprof,
  JIT,
  OPCACHE,
  php,
  tempDir,
  workload,
  xdebugProfile,
} from "../support/index.js";

/** But for Xdebug, the optimiser removes `yield from []`, and calls that return a constant. */
const NO_INLINING = { "opcache.optimization_level": "0x7FFE3F7F" };

const ENGINES = {
  "no opcache": {},
  opcache: { ...OPCACHE, ...NO_INLINING },
  "the JIT": { ...JIT, ...NO_INLINING },
};

/** A name that both profilers' spellings come to. A closure goes by its file and first line. */
function commonName(name) {
  const closure = name.match(/\{closure:(?:.*\/)?([^/]*:\d+)(-\d+)?\}/);
  return closure ? `closure ${closure[1]}` : name.replace("->", "::");
}

function count(counts, name, calls) {
  counts[commonName(name)] = (counts[commonName(name)] ?? 0) + calls;
}

/** Gives Xdebug's names of compiled templates and their closures as those of their source. */
function inSourceTerms(script) {
  const cache = join(dirname(script), "cache");
  const paths = existsSync(cache) ? readdirSync(cache, { recursive: true }) : [];
  const templates = paths
    .filter((path) => path.endsWith(".php"))
    .map((path) => {
      const code = readFileSync(join(cache, path), "utf8");
      const [, name, type] = code.match(/^\/\* (\S+) \*\/\nclass (\w+)/m);
      return { name, type, file: basename(path), lines: code.split("\n") };
    });
  const sourceLine = ({ lines }, line) =>
    lines
      .slice(0, line)
      .findLast((text) => /^ *\/\/ line \d+$/.test(text))
      .match(/\d+/)[0];
  return (text) => {
    const template = templates.find(({ type, file }) => text.includes(type) || text.includes(file));
    const line = text.match(/\{closure:.*:(\d+)-/)?.[1];
    if (!template) return text;
    return line
      ? `{closure:${template.name}:${sourceLine(template, line)}}`
      : text.replace(template.type, template.name);
  };
}

/** Xdebug writes one `fn=` block for each call, and for each resume of a generator. */
async function countsByXdebug(script) {
  const lines = readFileSync(await xdebugProfile(script), "utf8").matchAll(
    /^(c?)fn=\((\d+)\) ?(.*)$/gm,
  );
  const rename = inSourceTerms(script);
  const names = [];
  const counts = {};
  for (const [, isCallee, id, name] of lines) {
    names[id] ??= rename(name);
    const isUserFunction = !/^(php::|(require|include)(_once)?::|eval|\{main\})/.test(names[id]);
    if (!isCallee && isUserFunction) count(counts, names[id], 1);
  }
  return counts;
}

async function countsByUs(script, ini) {
  const output = join(tempDir(), "trace.fprof");
  await php(script, { ini: { ...ini, "profiler.enabled": 1, "profiler.output": output } });
  const { functions } = JSON.parse((await fleetprof(["top", output, "--json"])).stdout);
  const counts = {};
  for (const { name, file, calls, resumes } of functions) {
    if (file && !/^\{(?!closure)/.test(name)) count(counts, name, calls + resumes);
  }
  return counts;
}

for (const program of ["php-parser", "twig"]) {
  test(`userland calls in ${program} equal Xdebug's`, async (t) => {
    const script = workload(program);
    await php(script, { profiler: false });
    const expected = await countsByXdebug(script);
    assert.ok(Object.values(expected).reduce((sum, calls) => sum + calls) > 50_000);
    for (const [engine, ini] of Object.entries(ENGINES)) {
      await t.test(`with ${engine}`, async () => {
        assert.deepEqual(await countsByUs(script, ini), expected);
      });
    }
  });
}
