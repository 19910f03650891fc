// Shortcuts that work anywhere on the page.

import { useLayoutEffect, useRef } from "preact/hooks";

/** By `KeyboardEvent.key`, with "Ctrl+" first for Ctrl or Cmd. */
export type Shortcuts = Readonly<Record<string, (() => void) | undefined>>;

export function useShortcuts(shortcuts: Shortcuts): void {
  const latest = useRef(shortcuts);
  latest.current = shortcuts;

  useLayoutEffect(() => {
    const onKeyDown = (event: KeyboardEvent) => {
      const hasCtrl = event.ctrlKey || event.metaKey;
      const target = event.target instanceof Element ? event.target : document.body;
      const isTyping = !hasCtrl && target.matches("input, select, textarea");
      const isCovered = document.querySelector("dialog[open], :popover-open") !== null;
      const action = latest.current[(hasCtrl ? "Ctrl+" : "") + event.key];
      if (action && !isTyping && !isCovered && !event.altKey && !event.defaultPrevented) {
        event.preventDefault();
        action();
      }
    };
    document.addEventListener("keydown", onKeyDown);
    return () => document.removeEventListener("keydown", onKeyDown);
  }, []);
}
