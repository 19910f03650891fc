// The server's notes. Several answers of one page have the same ones, which are said only once.

import type { VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { Selected } from "../../lib/answers";
import { sentencesOf } from "../../lib/notes";
import { Cell, useCell } from "../state/cell";
import { Icon } from "./icon";

/** Every box of notes on the page, and all that it has to say. */
const boxes = new Cell<readonly (readonly [box: Element, sentences: string[]])[]>([]);

function isBefore(box: Element, other: Element | null): boolean {
  return !!other && (box.compareDocumentPosition(other) & Node.DOCUMENT_POSITION_FOLLOWING) !== 0;
}

export function Notes({ of }: { of: Selected & { truncated?: boolean } }): VNode {
  const box = useRef<HTMLDivElement>(null);
  const sentences = sentencesOf(of.notes);
  const said = useCell(boxes).flatMap(([other, its]) => (isBefore(other, box.current) ? its : []));
  useLayoutEffect(() => {
    const entry = [box.current as Element, sentences] as const;
    boxes.set([...boxes.get(), entry]);
    return () => boxes.set(boxes.get().filter((other) => other !== entry));
  }, [sentences.join()]);

  const text = sentences.filter((sentence) => !said.includes(sentence)).join(" ");
  return (
    <div ref={box} class={of.truncated ? "notes warning" : "notes"} role="note" hidden={!text}>
      <Icon name={of.truncated ? "alert" : "info"} />
      <p>{text}</p>
    </div>
  );
}
