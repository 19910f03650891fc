// The reports of a heap snapshot, as docs/memory.md describes them.

import type { Frame, Summary } from "./answers";

export interface HeapRow extends Frame {
  readonly bytes: number;
  readonly objects: number;
  /** The names from the root to the holder. */
  readonly stack: readonly string[];
}

export interface HoldersAnswer extends Summary {
  readonly holders: readonly HeapRow[];
}

export interface ClassesAnswer extends Summary {
  readonly classes: readonly (HeapRow & { readonly class: string })[];
}

/** What the label `snapshot` means. */
export const SNAPSHOT_CAUSES: Readonly<Record<string, string | undefined>> = {
  memory_limit: "At the memory limit",
  growth: "Memory kept growing",
  peak: "Near the peak",
  script: "The script asked",
};
