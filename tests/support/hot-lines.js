// Functions whose three lines do the same work once, twice and five times.

import { php } from "./php.js";
import { until } from "./wait.js";

export const PLANTED_SHARES = [12.5, 25, 62.5];

const planted = (work) => [1, 2, 5].map((times) => `${work} `.repeat(times)).join("\n");
const ARITHMETIC = "$x = ($x * 31 + 7) % 1009; ".repeat(8);

/** Each body's planted lines follow its first. */
const BODIES = {
  loops: `\n${planted("for ($i = 0; $i < 20000; $i++) $x = ($x + $i) % 7;")}`,
  builtIns: `\n${planted("$x = md5($text);")}`,
  loopBody: `for ($i = 0; $i < 5; $i++) {\n${planted("$x = $a == $b;")}\n}`,
  noLoopOrCall: `\n${planted("$x = $a == $b;")}`,
  arithmetic: `\n${planted(ARITHMETIC)}`,
};

export const PLANTED_FUNCTIONS = Object.keys(BODIES);

/** Runs each function for that much CPU time. Gives its three lines' shares of it, in percent. */
export async function plantedShares(collector, release, ini, cpuMs) {
  const declared = Object.entries(BODIES).map(
    ([name, body]) => `function ${name}($a, $b, $text, $x) { ${body}\nreturn $x; }`,
  );
  const runs = PLANTED_FUNCTIONS.map(
    (name) => `for ($end = cpuMs() + ${cpuMs}; cpuMs() < $end;)
      for ($j = 0; $j < 50; $j++) ${name}($a, $b, $text, $j);`,
  );
  const script = `<?php ${declared.join("\n")}
    function cpuMs() { $used = getrusage(); return $used['ru_utime.tv_sec'] * 1e3 + $used['ru_utime.tv_usec'] / 1e3; }
    [$a, $b, $text] = [range(1, 3000), range(1, 3000), str_repeat('x', 50000)];
    ${runs.join("\n")}`;
  const own = { "profiler.collector": collector.address, "profiler.sample_ms": 0.2 };
  await php(script, { ini: { ...ini, ...own, "profiler.release": release }, timeoutMs: 600_000 });
  await until(async () => (await collector.api("/api/functions", { release })).requests > 0);

  const shares = {};
  for (const name of PLANTED_FUNCTIONS) {
    const answer = await collector.api("/api/lines", { release, function: name });
    const { line, total } = answer.function;
    const totalOf = (number) => answer.lines.find((row) => row.line === number)?.total ?? 0;
    shares[name] = [1, 2, 3].map((offset) => (100 * totalOf(line + offset)) / total);
  }
  return shares;
}

/** How far, in points, the worst of three shares is from the truth. */
export const worstError = (shares) =>
  Math.max(...shares.map((share, index) => Math.abs(share - PLANTED_SHARES[index])));
