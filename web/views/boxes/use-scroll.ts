// Keeps a chart's first row in view in the URL, so that a link opens on the same rows.

import type { RefObject } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { NO_BOX, type Rows } from "../../lib/rows";
import { useCell } from "../state/cell";
import { currentPlace, setOptions } from "../state/navigation";
import type { BoxCanvas } from "./box-canvas";
import { ROW_PX } from "./paint";

/** A scroll, a drag or a pinch reaches the URL once it has rested for this long. */
export const SETTLE_MS = 200;

/** Zooming to a box also brings this many rows of its callees into view. */
const CALLEE_ROWS = 5;

const topRow = ({ scroller }: BoxCanvas) => Math.round(scroller.scrollTop / ROW_PX);

/** With no row in the URL, it shows the selected box. Gives the scroller's `onScroll`. */
export function useScroll(
  chart: RefObject<BoxCanvas | null>,
  rows: Rows,
  selected: number,
): () => void {
  const { scroll } = useCell(currentPlace).options;
  const settling = useRef(0);

  const onScroll = () => {
    clearTimeout(settling.current);
    settling.current = setTimeout(() => {
      const row = chart.current ? topRow(chart.current) : 0;
      if (row !== Number(currentPlace.get().options.scroll ?? 0)) {
        setOptions({ scroll: `${row}` }, "replace");
      }
    }, SETTLE_MS);
  };

  useLayoutEffect(() => {
    const shown = chart.current;
    if (scroll === undefined) {
      shown?.reveal(selected === NO_BOX ? 0 : rows.row[selected], CALLEE_ROWS);
      onScroll();
    } else if (shown && topRow(shown) !== Number(scroll)) {
      shown.scroller.scrollTop = Number(scroll) * ROW_PX;
    }
    return () => clearTimeout(settling.current);
  }, [selected, scroll]);

  return onScroll;
}
