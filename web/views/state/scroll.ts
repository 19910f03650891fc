// How far the page and its tables are scrolled. The browser can't restore that by itself, since
// their content arrives after Back has been pressed.

/** Restoring ends once the page has been whole and in place for this many frames. */
const CALM_FRAMES = 20;
const LONGEST_MS = 10_000;

/** In pixels, by a table's label; the page's own is under "". */
export type Scrolls = ReadonlyMap<string, number>;

let restoring = new AbortController();

history.scrollRestoration = "manual";

function scrollers(): [string, Element][] {
  const tables = [...document.querySelectorAll(".table")];
  return [
    ["", document.documentElement],
    ...tables.map((table): [string, Element] => [table.getAttribute("aria-label") ?? "", table]),
  ];
}

/** It also ends any restoring. */
export function takeScrolls(): Scrolls {
  restoring.abort();
  return new Map(scrollers().map(([label, { scrollTop }]) => [label, scrollTop]));
}

/** Keeps trying while the page loads, unless the reader does something first. */
export function restoreScrolls(wanted: Scrolls): void {
  restoring = new AbortController();
  const { signal } = restoring;
  const endMs = performance.now() + LONGEST_MS;
  for (const type of ["wheel", "pointerdown", "keydown"]) {
    addEventListener(type, () => restoring.abort(), { signal, passive: true });
  }
  const step = (calmFrames: number) => {
    if (signal.aborted) {
      return;
    }
    let isCalm = document.querySelector("[aria-busy=true]") === null;
    for (const [label, element] of scrollers()) {
      const topPx = wanted.get(label) ?? element.scrollTop;
      if (Math.abs(element.scrollTop - topPx) >= 1) {
        element.scrollTop = topPx;
        isCalm = false;
      }
    }
    if (calmFrames < CALM_FRAMES && performance.now() < endMs) {
      requestAnimationFrame(() => step(isCalm ? calmFrames + 1 : 0));
    } else {
      restoring.abort();
    }
  };
  requestAnimationFrame(() => step(0));
}
