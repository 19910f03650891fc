// The figures of the agent's benchmark and their targets, in the form that estimate.js takes.

import { REAL_PROGRAMS } from "./builds.js";

const MEAN_TARGETS = {
  idle: { 8.2: 0.3, 8.4: 0.3, jit: 0.3, zts: 0.3 },
  "always-on": { 8.2: 1.3, 8.4: 1, jit: 1, zts: 1 },
};
const SHARE_OF_EXCIMER = { 8.4: 0.5, jit: 0.5, zts: 0.5 };
const EXCIMER_BESIDE = { "always-on": "excimer", "1ms": "excimer-1ms" };

const read = (variant, key) => (set) => set[variant][key];
const percent = (variant) => read(variant, "percent");

function* figuresOfProgram(comparison, variant) {
  const { build, program, variants } = comparison;
  const name = `${build} ${program} ${variant}`;
  const own = (suffix, unit, of, rest) => ({
    name: name + suffix,
    comparisons: [comparison],
    unit,
    of,
    ...rest,
  });
  const wordpress = program === "wordpress";

  if (program === "empty") {
    const atMost = variant === "always-on" ? 25 : undefined;
    yield own("", "µs", read(variant, "microseconds"), { atMost });
  } else {
    const atMost = name === "jit wordpress trace" ? 35 : undefined;
    yield own("", "%", percent(variant), { atMost, detail: variant });
  }
  if (variant !== "trace") return;
  yield own(", on the wire", "KB", read(variant, "wireKb"), { atMost: wordpress ? 80 : undefined });
  const clocks = Object.keys(variants).filter((other) => other.startsWith("tideways"));
  if (clocks.length === 0) return;
  const faster = (set) => Math.min(...clocks.map((clock) => set[clock].percent));
  const atLeast = build === "8.2" ? (wordpress ? 10 : 6) : undefined;
  yield own(", times less than tideways", "x", faster, { over: percent(variant), atLeast });
}

/** A mean has its target only when it is over all the programs. */
function* figuresOfBuild(build, variant, comparisons) {
  const whole = comparisons.length === REAL_PROGRAMS.length;
  const name = `${build} ${variant}, mean of ${comparisons.length}`;
  const target = (table) => (whole ? table?.[build] : undefined);
  const atMost = target(MEAN_TARGETS[variant]);
  yield { name, comparisons, unit: "%", of: percent(variant), atMost };

  const excimer = EXCIMER_BESIDE[variant];
  if (excimer in comparisons[0].variants) {
    const [of, over] = [percent(variant), percent(excimer)];
    const atMost = variant === "always-on" ? target(SHARE_OF_EXCIMER) : undefined;
    yield { name: `${name}, over Excimer's`, comparisons, unit: "x", of, over, atMost };
  }
}

export function* figuresOf(everything) {
  for (const build of new Set(everything.map((comparison) => comparison.build))) {
    const comparisons = everything.filter((comparison) => comparison.build === build);
    for (const variant of new Set(comparisons.flatMap(({ variants }) => Object.keys(variants)))) {
      const having = comparisons.filter(({ variants }) => variant in variants);
      for (const comparison of having) yield* figuresOfProgram(comparison, variant);
      const real = having.filter(({ program }) => REAL_PROGRAMS.includes(program));
      if (real.length > 1) yield* figuresOfBuild(build, variant, real);
      if (variant !== "always-on") continue;
      for (const comparison of having) {
        const name = `${build} ${comparison.program} always-on, resident memory`;
        const of = read(variant, "residentMb");
        yield { name, comparisons: [comparison], unit: "MB", of, atMost: 2 };
      }
    }
  }
}
