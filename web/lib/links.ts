// The ways from one page to another, and what each carries along.

import { href } from "./place";
import { formatSelection, type Selection, withTerms } from "./selection";

/** Terms that pick out requests, and not a part of the fleet. */
const NARROWING = /^(id|order|route|status|min_ms|max_ms|failed|pinned|kind)!?$/;

/** The part of a selection that stays when the reader moves between pages. */
export function scopeOf(selection: Selection): Selection {
  return selection.filter(([key]) => !NARROWING.test(key));
}

export function requestHref(id: string): string {
  return href("profile", [["id", id]]);
}

export function routeHref(selection: Selection, route: string): string {
  return href("route", withTerms(selection, { route }));
}

export function compareHref(before: Selection, after: Selection): string {
  return href("compare", [], { before: formatSelection(before), after: formatSelection(after) });
}

export function routeName(route: string | null | undefined): string {
  return route || "(no route)";
}

/** The URL paths that a route is likely to serve: `/cart/{id}` gives `/cart/*`. */
export function pathPattern(route: string): string {
  return route.startsWith("/") ? route.replace(/\{[^}]*\}/g, "*") : "*";
}
