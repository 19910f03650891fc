import type { ComponentChildren, VNode } from "preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";

const MARGIN_PX = 8;

interface PopoverProps {
  button: ComponentChildren;
  /** Names a button that has no text. */
  label?: string;
  buttonClass?: string;
  /** Rendered only while open. */
  children(close: () => void): ComponentChildren;
}

/** A button and the panel that it opens. The browser handles Escape, focus and outside clicks. */
export function Popover({ button, label, buttonClass, children }: PopoverProps): VNode {
  const id = useId();
  const trigger = useRef<HTMLButtonElement>(null);
  const panel = useRef<HTMLDivElement>(null);
  const [position, setPosition] = useState<Record<string, string> | undefined>(undefined);

  useLayoutEffect(() => {
    panel.current?.querySelector<HTMLElement>("[autofocus]")?.focus();
  }, [position]);

  const onBeforeToggle = ({ newState }: ToggleEvent) => {
    const anchor = trigger.current?.getBoundingClientRect();
    if (newState !== "open" || !anchor) {
      setPosition(undefined);
      return;
    }
    const pageWidthPx = document.documentElement.clientWidth;
    const side = anchor.left > pageWidthPx / 2 ? "right" : "left";
    const gapPx = Math.max(MARGIN_PX, side === "left" ? anchor.left : pageWidthPx - anchor.right);
    setPosition({
      top: `${anchor.bottom + scrollY + 4}px`,
      [side]: `min(${gapPx}px, 100% - var(--panel-width) - ${MARGIN_PX}px)`,
    });
  };

  return (
    <>
      <button
        type="button"
        ref={trigger}
        class={buttonClass}
        popovertarget={id}
        aria-label={label}
        title={label}
      >
        {button}
      </button>
      <div
        id={id}
        ref={panel}
        class="popover"
        popover="auto"
        style={position}
        onBeforeToggle={onBeforeToggle}
      >
        {position && children(() => panel.current?.hidePopover())}
      </div>
    </>
  );
}
