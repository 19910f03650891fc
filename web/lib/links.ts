// The ways from one page to another, and what each carries along.

import { href, type Place } from "./place";
import {
  exactly,
  formatSelection,
  type Selection,
  termName,
  termValue,
  withTerms,
} from "./selection";

/** Terms that pick out requests, and not agents. */
const NARROWING = /^(id|trace_id|order|route|status|min_ms|max_ms|failed|pinned|kind)!?$/;

/** The filters that stay when the reader moves on: all but what the page itself is about. */
export function scopeOf({ page, selection }: Place): Selection {
  return selection.filter(
    ([key, value]) =>
      !["id", "trace_id", "order"].includes(key) &&
      !(key === "route" && page === "route") &&
      !(key === "kind" && value === "heap"),
  );
}

/** One request, and a comparison of two given sides, have no filters to pass on. */
export function hasOwnFilters({ page, selection, options }: Place): boolean {
  const hasSides = page === "compare" && selection.length === 0 && options.before !== undefined;
  return !hasSides && termValue(selection, "id") === undefined;
}

/** What a trace order can take of a selection: the agents' labels, and one route. */
export function orderTerms(selection: Selection): Selection {
  const route = termName(selection, "route");
  const labels = selection.filter(
    ([key]) => !NARROWING.test(key) && !/^(from|to|type)!?$/.test(key),
  );
  return withTerms(labels, { route: route && route !== "{other}" ? exactly(route) : undefined });
}

export function withRoute(selection: Selection, route: string): Selection {
  return withTerms(selection, { route: exactly(route), "route!": undefined });
}

export function requestHref(id: string): string {
  return href("profile", [["id", id]]);
}

export function routeHref(selection: Selection, route: string): string {
  return href("route", withRoute(selection, route));
}

export function compareHref(before: Selection, after: Selection): string {
  return href("compare", [], { before: formatSelection(before), after: formatSelection(after) });
}

export function routeName(route: string | null | undefined): string {
  return route || "(no route)";
}

/** What a route's page is called: its name, or else its pattern. */
export function routeTitle(selection: Selection): string {
  return routeName(termName(selection, "route") ?? termValue(selection, "route"));
}

/** The URL paths that a route is likely to serve: `/cart/{id}` gives `/cart/*`. */
export function pathPattern(route: string): string {
  return route.startsWith("/") ? route.replace(/\{[^}]*\}/g, "*") : "*";
}
