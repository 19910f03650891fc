// A figure's value and standard error, and which comparison to run next to narrow the errors.
//
// A comparison has `sets`, one observation for each set of workers, and the `seconds` that they
// took. A figure is the mean, over its `comparisons`, of the mean of `of(set)`. If it has `over`, it
// is that divided by the like mean of `over(set)`.

import { mean } from "../../support/index.js";

/** A figure that is this many standard errors from its target needs no more sets. */
const DECIDED = 4;

function variance(values) {
  const center = mean(values);
  return values.reduce((sum, value) => sum + (value - center) ** 2, 0) / (values.length - 1);
}

/** { value, error }, and for each comparison the `variances` that one of its sets would have. */
export function estimate({ comparisons, of, over = () => 1 }) {
  const total = (read) => mean(comparisons.map(({ sets }) => mean(sets.map(read))));
  const divisor = total(over);
  const value = total(of) / divisor;
  const residual = (set) => (of(set) - value * over(set)) / divisor / comparisons.length;
  const variances = comparisons.map(({ sets }) => variance(sets.map(residual)));
  const squares = comparisons.map(({ sets }, index) => variances[index] / sets.length);
  return { value, variances, error: Math.sqrt(mean(squares) * squares.length) };
}

/**
 * The comparison whose next set most narrows, for its time, the errors of the targets that are
 * still in doubt. Errors count in proportion to their targets, whichever side the value is on.
 */
export function mostUseful(figures) {
  const gains = new Map();
  for (const figure of figures) {
    const target = figure.atMost ?? figure.atLeast;
    if (target === undefined) continue;
    const { value, error, variances } = estimate(figure);
    // An error that comes from a few sets is itself uncertain.
    const freedom = figure.comparisons.reduce((sum, { sets }) => sum + sets.length - 1, 0);
    if (Math.abs(value - target) > DECIDED * error * (1 + 4 / freedom ** 2)) continue;
    for (const [index, comparison] of figure.comparisons.entries()) {
      const count = comparison.sets.length;
      // Halfway to the others', so that two sets that happen to agree do not starve a comparison.
      const spread = (variances[index] + mean(variances)) / 2 / target ** 2;
      const gain = spread / (count + 1) / comparison.seconds;
      gains.set(comparison, (gains.get(comparison) ?? 0) + gain);
    }
  }
  return [...gains].sort(([, a], [, b]) => b - a)[0]?.[0];
}
