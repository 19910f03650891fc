// A value that any component can watch.

import { useLayoutEffect, useState } from "preact/hooks";

export class Cell<Value> {
  private readonly watchers = new Set<() => void>();

  constructor(private value: Value) {}

  get(): Value {
    return this.value;
  }

  set(value: Value): void {
    if (value !== this.value) {
      this.value = value;
      for (const watcher of [...this.watchers]) {
        watcher();
      }
    }
  }

  /** Returns the function that stops watching. */
  watch(watcher: () => void): () => void {
    this.watchers.add(watcher);
    return () => this.watchers.delete(watcher);
  }
}

export function useCell<Value>(cell: Cell<Value>): Value {
  const [, setSeen] = useState(cell.get());
  useLayoutEffect(() => cell.watch(() => setSeen(cell.get())), [cell]);
  return cell.get();
}
