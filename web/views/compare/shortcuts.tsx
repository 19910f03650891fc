// The comparisons that are one click away from any selection.

import type { VNode } from "preact";
import type { LabelsAnswer } from "../../lib/fleet-answers";
import { compareHref } from "../../lib/links";
import { releasePair } from "../../lib/releases";
import { exactly, onlyTerms, type Selection, termName, withTerms } from "../../lib/selection";
import { periodBefore } from "../../lib/time-range";
import { Icon } from "../parts/icon";
import { apiUrl, useApi } from "../state/api";

/** Each release is taken whole, since the last one may be from before the chosen range. */
export function CompareReleases({ selection }: { selection: Selection }): VNode | null {
  const url = apiUrl("labels", [
    ...onlyTerms(selection, ["app"]),
    ["from", "0"],
    ["key", "release"],
    ["key", "app"],
  ]);
  const labels = useApi<LabelsAnswer>(url).answer?.labels;
  const pair = labels && releasePair(labels, termName(selection, "release"));
  if (!pair) {
    return null;
  }
  const side = (release: string) =>
    withTerms(selection, { release: exactly(release), from: undefined, to: undefined });
  return (
    <a class="button primary" href={compareHref(side(pair.before), side(pair.after))}>
      <Icon name="compare" />
      <span class="cut">
        Compare {pair.after} with {pair.before}
      </span>
    </a>
  );
}

export function ComparePeriods({ selection }: { selection: Selection }): VNode | null {
  const before = periodBefore(selection, Date.now() / 1000);
  return before ? (
    <a class="button" href={compareHref(before, selection)}>
      Compare with the period before
    </a>
  ) : null;
}
