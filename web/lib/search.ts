// Finds functions in a call tree, and rows in a table.

import type { Tree } from "./flame-layout";

export interface Named {
  readonly name: string;
  readonly file?: string | null;
}

/** The search that finds this name alone. */
export function exactSearch(name: string): string {
  return `"${name}"`;
}

/**
 * Case is ignored, the text may be anywhere in a name or file, and `|` separates choices. A query
 * in double quotes is also one whole name.
 */
export function matcher(query: string): ((item: Named) => boolean) | undefined {
  const whole = /^"(.+)"$/s.exec(query)?.[1];
  // A quoted name may have a `|`, and a statement may have quotes.
  const choices = (whole === undefined ? query.split("|") : [query])
    .map((choice) => choice.trim().toLowerCase())
    .filter(Boolean);
  if (choices.length === 0) {
    return undefined;
  }
  return ({ name, file }) => {
    const text = `${name}\n${file ?? ""}`.toLowerCase();
    return name === whole || choices.some((choice) => text.includes(choice));
  };
}

/** The `rows` that match `query`: all of them, if it is empty. */
export function filterRows<Row>(
  rows: readonly Row[],
  query: string | undefined,
  named: (row: Row) => Named,
): readonly Row[] {
  const isWanted = matcher(query ?? "");
  return isWanted ? rows.filter((row) => isWanted(named(row))) : rows;
}

export interface Matches {
  /** By node: 1 if it matches. */
  readonly marked: Uint8Array;
  /** The matches that are inside no other match. */
  readonly outermost: number[];
}

/** `wanted` is by frame. */
export function matchNodes({ parent, frame }: Tree, wanted: readonly boolean[]): Matches {
  const marked = new Uint8Array(parent.length);
  const covered = new Uint8Array(parent.length);
  const markOf = Uint8Array.from(wanted, Number);
  const outermost: number[] = [];
  for (let node = 0; node < parent.length; node++) {
    const mark = markOf[frame[node]];
    const isInside = node > 0 ? covered[parent[node]] : 0;
    marked[node] = mark;
    covered[node] = mark | isInside;
    if (mark > isInside) {
      outermost.push(node);
    }
  }
  return { marked, outermost };
}

/** The match that is `step` away from `current`, going round. From no match, the first or last. */
export function nextMatch(
  matches: readonly number[],
  current: number,
  step: 1 | -1,
): number | undefined {
  const at = matches.indexOf(current);
  return matches.at((at < 0 ? Math.min(step, 0) : at + step) % matches.length);
}

/** Over `outermost`, this counts recursion and nested matches once. */
export function sumOver(nodes: readonly number[], column: ArrayLike<number>): number {
  return nodes.reduce((sum, node) => sum + column[node], 0);
}
