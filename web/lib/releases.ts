// Finds "this release" and "the last one".

import type { LabelsAnswer, LabelValue } from "./fleet-answers";

const byName = new Intl.Collator("en", { numeric: true }).compare;

/** Newest first, without the requests that have no release. */
export function orderReleases(releases: readonly LabelValue[]): LabelValue[] {
  const later = (a: string, b: string) => Date.parse(b) - Date.parse(a);
  return releases
    .filter(({ value }) => value !== "")
    .sort(
      (a, b) =>
        later(a.first_seen, b.first_seen) ||
        later(a.last_seen, b.last_seen) ||
        byName(b.value, a.value),
    );
}

/**
 * The `chosen` release, or else the newest, and the one before it. The releases of several apps
 * are no one sequence, so they have no pair.
 */
export function releasePair(
  labels: LabelsAnswer["labels"],
  chosen: string | undefined,
): { before: string; after: string } | undefined {
  const releases = orderReleases(labels.release ?? []).map(({ value }) => value);
  const at = chosen === undefined ? 0 : releases.indexOf(chosen);
  const apps = (labels.app ?? []).filter(({ value }) => value !== "");
  return apps.length <= 1 && at >= 0 && at + 1 < releases.length
    ? { before: releases[at + 1], after: releases[at] }
    : undefined;
}
