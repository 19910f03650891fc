// Shortcuts that work anywhere on the page.

import { useLayoutEffect, useRef } from "preact/hooks";

/** A menu or a tick box keeps the focus after it has been used, but takes no text. */
const TEXT_FIELDS = "input:not([type=checkbox]), textarea";

/** By `KeyboardEvent.key`, with letters in lower case, and "Ctrl+" first for Ctrl or Cmd. */
export type Shortcuts = Readonly<Record<string, (() => void) | undefined>>;

export function useShortcuts(shortcuts: Shortcuts): void {
  const latest = useRef(shortcuts);
  latest.current = shortcuts;

  useLayoutEffect(() => {
    const onKeyDown = (event: KeyboardEvent) => {
      const hasCtrl = event.ctrlKey || event.metaKey;
      const target = event.target instanceof Element ? event.target : document.body;
      const isTyping = !hasCtrl && target.matches(TEXT_FIELDS);
      const isCovered = document.querySelector("dialog[open], :popover-open") !== null;
      const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
      const action = latest.current[(hasCtrl ? "Ctrl+" : "") + key];
      if (action && !isTyping && !isCovered && !event.altKey && !event.defaultPrevented) {
        event.preventDefault();
        action();
      }
    };
    document.addEventListener("keydown", onKeyDown);
    return () => document.removeEventListener("keydown", onKeyDown);
  }, []);
}
