// A short message about something that the reader did.

import { Cell } from "./cell";

const SHOWN_MS = 3000;

export const toast = new Cell<{ text: string; isError: boolean } | undefined>(undefined);

export function tell(text: string): void {
  const message = { text, isError: false };
  toast.set(message);
  setTimeout(() => toast.get() === message && toast.set(undefined), SHOWN_MS);
}

/** It stays until it is dismissed, or the reader goes elsewhere. */
export function tellError(error: Error): void {
  toast.set({ text: error.message, isError: true });
}

export function dismissError(): void {
  if (toast.get()?.isError) {
    toast.set(undefined);
  }
}
