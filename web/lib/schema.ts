// The server's tables of metrics, counters, kinds and transforms, which the page loads first.

import type { Unit } from "./format";

type Table<More = unknown> = Readonly<Partial<Record<string, { readonly title: string } & More>>>;

export interface Schema {
  readonly metrics: Table<{ readonly unit: Unit }>;
  readonly counters: Table<{ readonly unit: Unit }>;
  readonly kinds: Table;
  readonly span_kinds: Table;
  readonly failure_kinds: Table;
  /** But for `invert`, which the flame graph adds by itself. */
  readonly transforms: readonly string[];
  /** Reserved words that a label may also have as its key. */
  readonly prefixed_labels: readonly string[];
  /** As a phrase: "a, b or c". */
  readonly import_formats: string;
}

/** Empty until `setSchema`, so don't read it as a module loads. */
export const schema: Schema = {
  metrics: {},
  counters: {},
  kinds: {},
  span_kinds: {},
  failure_kinds: {},
  transforms: [],
  prefixed_labels: [],
  import_formats: "",
};

export function setSchema(tables: Partial<Schema>): void {
  Object.assign(schema, tables);
}

/** The title of a metric or counter, or any other key as words. */
export function displayName(key: string): string {
  const title = (schema.metrics[key] ?? schema.counters[key])?.title;
  return title ?? key.charAt(0).toUpperCase() + key.slice(1).replaceAll("_", " ");
}

export function spanTitle(kind: string): string {
  return schema.span_kinds[kind]?.title ?? kind;
}

/** The key that selects a custom label. */
export function labelKey(key: string): string {
  return schema.prefixed_labels.includes(key) ? `label:${key}` : key;
}
