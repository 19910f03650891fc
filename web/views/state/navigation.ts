// The address bar as state.

import { hasOwnFilters } from "../../lib/links";
import { href, hrefWith, type Options, type Place, parsePlace } from "../../lib/place";
import type { Selection } from "../../lib/selection";
import { snapRange } from "../../lib/time-range";
import { Cell } from "./cell";
import { restoreScrolls, type Scrolls, takeScrolls } from "./scroll";
import { dismissError } from "./toast";

function placeOf(fragment: string): Place {
  const place = parsePlace(fragment);
  return { ...place, selection: snapRange(place.selection) };
}

/** What an entry of the browser's history holds beside its address. It outlasts a reload. */
interface Entry {
  readonly id: number;
  /** The last address, up to this one, that had filters of its own. */
  readonly origin: string;
}

/** Marks the history's current entry, if it is new. */
function enter(last: Entry | undefined): Entry {
  const known: Entry | null = history.state;
  const { hash } = location;
  const origin = hasOwnFilters(placeOf(hash)) ? hash : ((known ?? last)?.origin ?? "#/requests");
  const entry = { id: known?.id ?? Math.random(), origin };
  if (known?.origin !== origin) {
    history.replaceState(entry, "");
  }
  return entry;
}

const scrollsByEntry = new Map<number, Scrolls>();
let entry = enter(undefined);

export const currentPlace = new Cell<Place>(placeOf(location.hash));

/** The place whose filters the reader is working with: this one, or else the one that led here. */
export function originPlace(): Place {
  return placeOf(entry.origin);
}

/** Follows the address bar. The page is still the old one. */
function arrive(): void {
  const left = entry;
  const place = placeOf(location.hash);
  entry = enter(left);
  if (entry.id !== left.id) {
    scrollsByEntry.set(left.id, takeScrolls());
    dismissError();
    const scrolls = scrollsByEntry.get(entry.id);
    if (scrolls) {
      restoreScrolls(scrolls);
    } else if (place.page !== currentPlace.get().page) {
      scrollTo(0, 0);
    }
  }
  currentPlace.set(place);
}

addEventListener("hashchange", arrive);

/** Typing and dragging `replace`, so that Back undoes a step and not a keystroke. */
export type Step = "push" | "replace";

export function go(fragment: string, step: Step = "push"): void {
  if (fragment !== location.hash) {
    if (step === "push") {
      history.pushState(null, "", fragment);
    } else {
      history.replaceState(entry, "", fragment);
    }
    arrive();
  }
}

export function setOptions(changes: Options, step: Step = "push"): void {
  go(hrefWith(currentPlace.get(), changes), step);
}

export function setSelection(selection: Selection): void {
  const { page, options } = currentPlace.get();
  go(href(page, selection, { ...options, span: undefined, offset: undefined, ticked: undefined }));
}
