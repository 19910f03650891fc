// The ways from one page to another, and what each carries along.

import { href } from "./place";
import { formatSelection, type Selection, termValue, withTerms } from "./selection";

/** Terms that pick out requests, and not a part of the fleet. */
const NARROWING = /^(id|trace_id|order|route|status|min_ms|max_ms|failed|pinned|kind)!?$/;

/** The part of a selection that stays when the reader moves between pages. */
export function scopeOf(selection: Selection): Selection {
  return selection.filter(([key]) => !NARROWING.test(key));
}

/** What a trace order can take of a selection: the agents' labels, and one route. */
export function orderTerms(selection: Selection): Selection {
  const route = termValue(selection, "route");
  const isOneRoute = route && route !== "other" && !route.includes("*");
  const labels = scopeOf(selection).filter(([key]) => !/^(from|to|type)!?$/.test(key));
  return withTerms(labels, { route: isOneRoute ? route : undefined });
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
