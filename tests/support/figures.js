// How a benchmark reports: each figure beside its peer and its target.

export function median(values) {
  const sorted = [...values].sort((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

export function mean(values) {
  return values.reduce((sum, value) => sum + value, 0) / values.length;
}

export async function elapsedMs(action) {
  const start = performance.now();
  await action();
  return performance.now() - start;
}

/** The median time of `rounds` runs of `action`, one after another. */
export async function medianMs(rounds, action) {
  const times = [];
  for (let round = 0; round < rounds; round++) times.push(await elapsedMs(action));
  return median(times);
}

function show(value, unit) {
  const size = Math.abs(value);
  const maximumFractionDigits = size >= 100 ? 0 : size >= 10 ? 1 : 2;
  const number = value.toLocaleString("en-US", { maximumFractionDigits });
  return ["%", "x", ""].includes(unit) ? number + unit : `${number} ${unit}`;
}

/**
 * Prints one figure, such as
 *   figure({ name: "flame", value: 12, unit: "ms", atMost: 25, peers: { speedscope: 80 } })
 * The target is `atMost` or `atLeast`, or absent. tools/bench lists those that have one again at
 * its end, so their names must make sense alone.
 */
export function figure({ name, value, unit = "", peers = {}, atMost, atLeast, note }) {
  if (Number.isNaN(value) || typeof value !== "number") throw new Error(`${name}: no figure`);
  const remarks = Object.entries(peers).map(([peer, its]) => `${peer} ${show(its, unit)}`);
  if (note) remarks.push(note);
  let verdict = "";
  if (atMost !== undefined || atLeast !== undefined) {
    const met = value <= (atMost ?? Infinity) && value >= (atLeast ?? -Infinity);
    const target = `${atMost === undefined ? ">=" : "<="} ${show(atMost ?? atLeast, unit)}`;
    verdict = `${met ? "met   " : "MISSED"} ${target}`;
  }
  const columns = [name.padEnd(50), show(value, unit).padStart(12), verdict.padEnd(22)];
  console.log([...columns, remarks.join("; ")].join("  ").trimEnd());
}

/** If `line` is a figure with a target: whether it is `met`, and its `text` up to the remarks. */
export function verdictIn(line) {
  const [text, word] = /^.* {2}(met {3}|MISSED) [<>]=(?: \S+)+/.exec(line) ?? [];
  return text && { text: text.trimStart(), met: word !== "MISSED" };
}
