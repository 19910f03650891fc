import type { VNode } from "preact";
import { useRef } from "preact/hooks";
import { IconButton } from "../parts/icon";
import { Facts } from "../parts/layout";
import { useShortcuts } from "../state/keys";

/** Each entry is what it does, and then the keys. */
const SECTIONS: Record<string, [string, ...string[]][]> = {
  Views: [
    ["Timeline", "1"],
    ["Flame graph", "2"],
    ["Functions, callers and callees", "3"],
    ["Inverted flame graph", "4"],
    ["Queries", "5"],
    ["Counters", "6"],
    ["Lines", "7"],
    ["Search", "Ctrl+F", "/"],
    ["Next and previous match", "Enter", "Shift+Enter"],
    ["This help", "?"],
  ],
  "Flame graph and timeline": [
    ["Zoom in and out", "+", "-"],
    ["Zoom at the mouse", "Ctrl+wheel", "Pinch"],
    ["Show everything", "0", "Esc"],
    ["Pan", "A", "D", "Drag"],
    ["Move between boxes", "←", "↑", "↓", "→"],
    ["Zoom to a box", "Enter", "Click"],
  ],
};

export function Help(): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const open = () => dialog.current?.showModal();
  useShortcuts({ "?": open });
  return (
    <>
      <IconButton icon="help" label="Keyboard shortcuts" onClick={open} />
      <dialog ref={dialog} class="help" aria-label="Keyboard shortcuts" closedby="any">
        <section class="card">
          <header>
            <h2>Keyboard shortcuts</h2>
            <div class="controls">
              <IconButton icon="close" label="Close" onClick={() => dialog.current?.close()} />
            </div>
          </header>
          <div class="pair">
            {Object.entries(SECTIONS).map(([title, entries]) => (
              <section key={title}>
                <h3>{title}</h3>
                <Facts
                  look="rows"
                  facts={entries.map(([action, ...keys]) => [
                    action,
                    keys.map((key) => <kbd key={key}>{key}</kbd>),
                  ])}
                />
              </section>
            ))}
          </div>
        </section>
      </dialog>
    </>
  );
}
