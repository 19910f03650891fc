// A sortable table that renders only the rows in view, so its length costs nothing.

import type { ComponentChildren, VNode } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { formatSort, parseSort, type Sort, type SortValue, sortRows } from "../../lib/sort";
import { useCell } from "../state/cell";
import { currentPlace, setOptions } from "../state/navigation";

/** As in styles/table.css. */
const ROW_PX = 34;
/** Rows are rendered in blocks of this many, with one spare block on each side. */
const BLOCK_ROWS = 10;

export interface Column<Row> {
  readonly key: string;
  readonly title: string;
  /** Columns with no width share what is left. */
  readonly widthPx?: number;
  readonly isNumber?: boolean;
  /** Left out when the table is narrower than this. */
  readonly needsPx?: number;
  /** Makes the column sortable. */
  value?(row: Row): SortValue;
  cell(row: Row): ComponentChildren;
}

interface TableProps<Row> {
  label: string;
  rows: readonly Row[];
  columns: readonly (Column<Row> | false)[];
  /** The option of the URL that holds the order, and the order without it. */
  order?: readonly [option: string, initial: string];
  isSelected?(row: Row): boolean;
}

interface HeadProps<Row> {
  column: Column<Row>;
  sort: Sort;
  option: string | undefined;
}

function Head<Row>({ column, sort, option }: HeadProps<Row>): VNode {
  const isSorted = sort.key === column.key;
  const direction = sort.isDescending ? "descending" : "ascending";
  const isDescending = isSorted ? !sort.isDescending : column.isNumber === true;
  const next = formatSort({ key: column.key, isDescending });
  return (
    <th
      scope="col"
      class={column.isNumber ? "number" : undefined}
      style={column.widthPx ? { width: `${column.widthPx}px` } : undefined}
      aria-sort={isSorted ? direction : undefined}
    >
      {column.value && option ? (
        <button type="button" onClick={() => setOptions({ [option]: next }, "replace")}>
          {column.title}
        </button>
      ) : (
        <span>{column.title}</span>
      )}
    </th>
  );
}

/** A click anywhere in a row follows its main link. */
function followRowLink(event: MouseEvent): void {
  const target = event.target as Element;
  if (!target.closest("a, button, input, label") && getSelection()?.isCollapsed) {
    target.closest("tr")?.querySelector<HTMLElement>("a.row-link")?.click();
  }
}

export function Table<Row>({ label, rows, columns, order, isSelected }: TableProps<Row>): VNode {
  const scroller = useRef<HTMLElement>(null);
  const [block, setBlock] = useState(0);
  const [widthPx, setWidthPx] = useState(Infinity);
  const { options } = useCell(currentPlace);
  const sort = parseSort(order ? (options[order[0]] ?? order[1]) : "");
  const all = columns.filter((column) => column !== false);
  const shown = all.filter(({ needsPx = 0 }) => needsPx <= widthPx);

  const sorted = useMemo(() => {
    const value = all.find(({ key }) => key === sort.key)?.value;
    return value ? sortRows(rows, value, sort.isDescending) : rows;
  }, [rows, sort.key, sort.isDescending]);

  useLayoutEffect(() => {
    const element = scroller.current as HTMLElement;
    const resizes = new ResizeObserver(() => setWidthPx(element.offsetWidth));
    resizes.observe(element);
    element.addEventListener("click", followRowLink);
    return () => resizes.disconnect();
  }, []);

  // A new order starts from the top, and a link to a row opens with that row in view.
  const hasOpened = useRef(false);
  useLayoutEffect(() => {
    const row = isSelected && !hasOpened.current ? sorted.findIndex(isSelected) : 0;
    scroller.current?.scrollTo(0, (row - 2) * ROW_PX);
    hasOpened.current = true;
  }, [sort.key, sort.isDescending]);

  const first = Math.max(0, Math.min((block - 1) * BLOCK_ROWS, sorted.length - BLOCK_ROWS));
  const end = Math.min(sorted.length, first + Math.ceil(innerHeight / ROW_PX) + 3 * BLOCK_ROWS);
  const padding = {
    "--above": `${first * ROW_PX}px`,
    "--below": `${(sorted.length - end) * ROW_PX}px`,
  };
  return (
    <section
      ref={scroller}
      class="table"
      aria-label={`${label}, scrollable`}
      // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it
      tabIndex={0}
      onScroll={(event) =>
        setBlock(Math.floor(event.currentTarget.scrollTop / ROW_PX / BLOCK_ROWS))
      }
    >
      <table aria-label={label} aria-rowcount={sorted.length + 1}>
        <thead>
          <tr aria-rowindex={1}>
            {shown.map((column) => (
              <Head key={column.key} column={column} sort={sort} option={order?.[0]} />
            ))}
          </tr>
        </thead>
        <tbody style={padding}>
          {sorted.slice(first, end).map((row, index) => (
            <tr
              key={first + index}
              aria-rowindex={first + index + 2}
              aria-current={isSelected?.(row)}
            >
              {shown.map((column) => (
                <td key={column.key} class={column.isNumber ? "number" : undefined}>
                  {column.cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
      {sorted.length === 0 && <p class="message">Nothing matches.</p>}
    </section>
  );
}
