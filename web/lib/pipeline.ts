// The transforms and the metric that the URL asks for, as the API takes them.

import type { Options } from "./place";
import { schema } from "./schema";
import { formatSelection, parseSelection, type Term } from "./selection";

/** In the order that they run. */
export function transformsOf(options: Options): Term[] {
  const terms = parseSelection(options.transforms ?? "") ?? [];
  return terms.filter(([name]) => schema.transforms.includes(name));
}

export function pipelineOf(options: Options): Term[] {
  return [
    ...transformsOf(options),
    ...(options.metric ? [["metric", options.metric] as const] : []),
  ];
}

/** Transforms change every call path, so whatever was zoomed to or selected is let go. */
export function withTransforms(transforms: readonly Term[]): Options {
  const cleared = { zoom: undefined, span: undefined, function: undefined };
  return { ...cleared, transforms: formatSelection(transforms) };
}
