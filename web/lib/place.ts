// Where the reader is. All of it lives in the URL's fragment, so any path prefix works:
// `#/profile?app=shop&from=-1h&@view=functions`. Options start with "@"; the rest selects.

import { type Selection, type Term, toQuery } from "./selection";

export const PAGES = [
  "fleet",
  "route",
  "running",
  "requests",
  "profile",
  "compare",
  "status",
] as const;
export type Page = (typeof PAGES)[number];

export type Options = Readonly<Record<string, string | undefined>>;

export interface Place {
  readonly page: Page;
  readonly selection: Selection;
  readonly options: Options;
}

export function parsePlace(fragment: string): Place {
  const [, name, query] = /^#?\/?([^?]*)\??(.*)$/s.exec(fragment) ?? [];
  const terms = [...new URLSearchParams(query)];
  const options = terms.filter(([key]) => key.startsWith("@"));
  return {
    page: PAGES.find((page) => page === name) ?? "fleet",
    selection: terms.filter((term) => !options.includes(term)),
    options: Object.fromEntries(options.map(([key, value]) => [key.slice(1), value])),
  };
}

export function href(page: Page, selection: Selection = [], options: Options = {}): string {
  const named = Object.entries(options).flatMap(([key, value]): Term[] =>
    value ? [[`@${key}`, value]] : [],
  );
  const query = toQuery([...selection, ...named]);
  return `#/${page}${query && `?${query}`}`;
}

/** The same place with some options changed; `undefined` or "" removes one. */
export function hrefWith(place: Place, changes: Options): string {
  return href(place.page, place.selection, { ...place.options, ...changes });
}
