// How a benchmark reports: each figure beside its peer and its target.

export function median(values) {
  const sorted = [...values].sort((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

export function mean(values) {
  return values.reduce((sum, value) => sum + value, 0) / values.length;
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
 * The target is `atMost` or `atLeast`, or absent. A miss makes the benchmark exit with 1.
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
    if (!met) process.exitCode = 1;
  }
  const columns = [name.padEnd(50), show(value, unit).padStart(12), verdict.padEnd(22)];
  console.log([...columns, remarks.join("; ")].join("  ").trimEnd());
}
