// The address bar as state.

import { href, hrefWith, type Options, type Place, parsePlace } from "../../lib/place";
import type { Selection } from "../../lib/selection";
import { snapRange } from "../../lib/time-range";
import { Cell } from "./cell";

function placeOf(fragment: string): Place {
  const place = parsePlace(fragment);
  return { ...place, selection: snapRange(place.selection) };
}

export const currentPlace = new Cell<Place>(placeOf(location.hash));

addEventListener("hashchange", () => currentPlace.set(placeOf(location.hash)));

/** Typing and dragging `replace`, so that Back undoes a step and not a keystroke. */
export type Step = "push" | "replace";

export function go(fragment: string, step: Step = "push"): void {
  if (fragment !== location.hash) {
    history[step === "push" ? "pushState" : "replaceState"](null, "", fragment);
    currentPlace.set(placeOf(fragment));
  }
}

export function setOptions(changes: Options, step: Step = "push"): void {
  go(hrefWith(currentPlace.get(), changes), step);
}

export function setSelection(selection: Selection): void {
  const { page, options } = currentPlace.get();
  go(href(page, selection, { ...options, span: undefined, offset: undefined }));
}
