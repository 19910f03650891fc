import type { ComponentChildren, VNode } from "preact";
import { useShortcuts } from "../state/keys";
import { setOptions } from "../state/navigation";
import { IconButton } from "./icon";

interface SidePanelProps {
  label: string;
  /** The option of the URL that opens it. */
  option: string;
  children: ComponentChildren;
}

/** The details of a table's chosen row. */
export function SidePanel({ label, option, children }: SidePanelProps): VNode {
  const close = () => setOptions({ [option]: undefined });
  useShortcuts({ Escape: close });
  return (
    <section class="side-panel" aria-label={label}>
      <IconButton icon="close" label="Close" onClick={close} />
      {children}
    </section>
  );
}
