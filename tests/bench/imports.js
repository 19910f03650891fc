// Reading a large Xdebug file, beside callgrind_annotate.
//
// Options: --megabytes N (100)

import { statSync } from "node:fs";
import { parseArgs } from "node:util";
import {
  figure,
  fleetprofPath,
  median,
  run,
  tempFile,
  which,
  workload,
  xdebugProfile,
} from "../support/index.js";

const { values } = parseArgs({ options: { megabytes: { type: "string", default: "100" } } });
const megabytes = (path) => statSync(path).size / 1e6;

/** PHP-Parser's program, with its work done `times` over: more calls of the same functions. */
function profileOf(times) {
  const script = `<?php
    require '${workload("php-parser")}';
    for ($time = 1; $time < ${times}; $time++) {
      $statements = $parser->parse(file_get_contents('/usr/share/php/PhpParser/NodeTraverser.php'));
      $printer->prettyPrintFile($traverser->traverse($statements));
    }`;
  return xdebugProfile(tempFile("again.php", script));
}

async function measure(command, args) {
  const options = { timeoutMs: 3_600_000 };
  const { stderr } = await run(which("time"), ["--format=%e %M", command, ...args], options);
  const [seconds, kilobytes] = stderr.trim().split("\n").at(-1).split(" ").map(Number);
  return { seconds, megabytes: kilobytes / 1024 };
}

const [small, more] = [await profileOf(1), await profileOf(11)];
const each = (megabytes(more) - megabytes(small)) / 10;
const large = await profileOf(1 + Math.ceil((values.megabytes - megabytes(small)) / each));
await run("gzip", ["--keep", large]);

const theirs = await measure("callgrind_annotate", ["--auto=no", large]);
async function ours(path) {
  const runs = [];
  while (runs.length < 5) runs.push(await measure(fleetprofPath, ["top", path]));
  const of = (key) => median(runs.map((one) => one[key]));
  return { seconds: of("seconds"), megabytes: of("megabytes") };
}
const [onSmall, onLarge, gzipped] = [
  await ours(small),
  await ours(large),
  await ours(`${large}.gz`),
];

const size = `${megabytes(large).toFixed(0)} MB`;
figure({
  name: `Xdebug's ${size}, times as fast as callgrind_annotate`,
  value: theirs.seconds / onLarge.seconds,
  unit: "x",
  atLeast: 10,
  note: `${onLarge.seconds} s against ${theirs.seconds} s; gzipped, ${gzipped.seconds} s`,
});
figure({
  name: `Xdebug's ${size}, peak memory`,
  value: onLarge.megabytes,
  unit: "MB",
  peers: { callgrind_annotate: theirs.megabytes },
});
figure({
  name: `The same, over that of ${megabytes(small).toFixed(0)} MB with the same functions`,
  value: onLarge.megabytes / onSmall.megabytes,
  unit: "x",
  atMost: 1.1,
});
