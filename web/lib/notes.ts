// The server's notes, as a page shows them.

import { formatMoment } from "./format";

const UTC_TIME = /\b\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?Z/g;

/** Each sentence apart, with its times in the reader's zone, as all others on the page are. */
export function sentencesOf(notes: readonly string[]): string[] {
  return notes.flatMap((note) =>
    note.replace(UTC_TIME, (time) => formatMoment(Date.parse(time))).split(/(?<=\.) (?=[A-Z])/),
  );
}
