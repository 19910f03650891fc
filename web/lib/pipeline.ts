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

/** Where the reader is in a flame graph or timeline, which means nothing in another. */
export const NO_ZOOM: Options = { zoom: undefined, span: undefined, scroll: undefined };

/** Transforms change every call path, so whatever was zoomed to or selected is let go. */
export function withTransforms(transforms: readonly Term[]): Options {
  return { ...NO_ZOOM, function: undefined, transforms: formatSelection(transforms) };
}
