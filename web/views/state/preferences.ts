// What belongs to the reader and not to a link: kept in the browser.

import { Cell } from "./cell";

function stored(name: string): Cell<string> {
  const key = `fleetprof.${name}`;
  const cell = new Cell(localStorage.getItem(key) ?? "");
  cell.watch(() => localStorage.setItem(key, cell.get()));
  return cell;
}

/** "light", "dark", or "" to follow the system. */
export const theme = stored("theme");
/** "color-blind" or "". */
export const palette = stored("palette");
export const sourceTemplate = stored("source");

export const darkMode = new Cell(false);

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

function apply(): void {
  const isDark = theme.get() ? theme.get() === "dark" : systemIsDark.matches;
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  document.documentElement.dataset.palette = palette.get();
  darkMode.set(isDark);
}

theme.watch(apply);
palette.watch(apply);
systemIsDark.addEventListener("change", apply);
apply();

/** A colour of styles/tokens.css, for drawing on a canvas. */
export function token(name: string): string {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}
