// A selection: label filters and a time range, as every API route takes them.

/** The key of `key!=value` is "key!", which is how a query string splits it. */
export type Term = readonly [key: string, value: string];
export type Selection = readonly Term[];

export function termValue(selection: Selection, key: string): string | undefined {
  return selection.find((term) => term[0] === key)?.[1];
}

/** The pattern that matches this name alone, though it may have stars. */
export function exactly(name: string): string {
  return name.replaceAll("*", "[*]");
}

/** The one name that the term with this key allows; `undefined` if it has none or is a wildcard. */
export function termName(selection: Selection, key: string): string | undefined {
  const parts = termValue(selection, key)?.split("[*]");
  return parts?.some((part) => part.includes("*")) ? undefined : parts?.join("*");
}

/** Replaces the terms that have these keys; `undefined` removes them. */
export function withTerms(
  selection: Selection,
  changes: Readonly<Record<string, string | undefined>>,
): Selection {
  const added = Object.entries(changes).filter(
    (term): term is [string, string] => term[1] !== undefined,
  );
  return [...selection.filter(([key]) => !Object.hasOwn(changes, key)), ...added];
}

export function onlyTerms(selection: Selection, keys: readonly string[]): Selection {
  return selection.filter(([key]) => keys.includes(key));
}

/** Leaves `/`, `:`, `,` and `@` as they are, so that addresses stay readable. */
function encodePart(text: string): string {
  return encodeURIComponent(text).replace(/%(2F|3A|2C|40)/g, decodeURIComponent);
}

export function toQuery(terms: readonly Term[]): string {
  return terms.map(([key, value]) => `${encodePart(key)}=${encodePart(value)}`).join("&");
}

/** As the command line takes it: `app=shop route="GET /cart"`. */
export function formatSelection(selection: Selection): string {
  const quote = (value: string) =>
    /^[^\s"]+$/.test(value) ? value : `"${value.replace(/["\\]/g, "\\$&")}"`;
  return selection.map(([key, value]) => `${key}=${quote(value)}`).join(" ");
}

/** The reverse of `formatSelection`; `undefined` if the text is not a selection. */
export function parseSelection(text: string): Selection | undefined {
  const term = /([^\s="]+)=(?:"((?:[^"\\]|\\.)*)"|([^\s"]*))(?:\s+|$)/sy;
  const source = text.trim();
  const terms: Term[] = [];
  while (term.lastIndex < source.length) {
    const [, key, quoted, bare] = term.exec(source) ?? [];
    if (key === undefined) {
      return undefined;
    }
    terms.push([key, quoted?.replace(/\\(["\\])/g, "$1") ?? bare]);
  }
  return terms;
}
