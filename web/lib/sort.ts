// The order of a table's rows. In a URL it is a column's key, with "-" first if descending.

export type SortValue = number | string | null | undefined;

export interface Sort {
  readonly key: string;
  readonly isDescending: boolean;
}

export function parseSort(text: string): Sort {
  return { key: text.replace(/^-/, ""), isDescending: text.startsWith("-") };
}

export function formatSort({ key, isDescending }: Sort): string {
  return isDescending ? `-${key}` : key;
}

const collator = new Intl.Collator(undefined, { numeric: true });

/** A sorted copy. Ties keep their order, and rows with no value come last either way. */
export function sortRows<Row>(
  rows: readonly Row[],
  value: (row: Row) => SortValue,
  isDescending: boolean,
): Row[] {
  const sign = isDescending ? -1 : 1;
  const compare = (a: SortValue, b: SortValue): number => {
    if (typeof a === "number" && typeof b === "number") {
      return sign * (a - b);
    }
    if (typeof a === "string" && typeof b === "string") {
      return sign * collator.compare(a, b);
    }
    return Number(a === null || a === undefined) - Number(b === null || b === undefined);
  };
  return rows
    .map((row) => ({ row, value: value(row) }))
    .sort((a, b) => compare(a.value, b.value))
    .map(({ row }) => row);
}
