// Finds a profile's files in the reader's own checkout, and tells when one can't be what ran.

/** Files by their last name. A path is from the folder that the reader chose. */
export type Checkout<File> = ReadonlyMap<string, readonly (readonly [path: string, file: File])[]>;

const lastName = (path: string) => path.slice(path.lastIndexOf("/") + 1);

export function indexCheckout<File>(files: Iterable<readonly [string, File]>): Checkout<File> {
  const byName = new Map<string, (readonly [string, File])[]>();
  for (const entry of files) {
    const namesakes = byName.get(lastName(entry[0])) ?? [];
    namesakes.push(entry);
    byName.set(lastName(entry[0]), namesakes);
  }
  return byName;
}

/** The chosen folder may be above or below the application's, so one path must end in the other. */
export function findFile<File>(checkout: Checkout<File>, wanted: string): File | undefined {
  const endsIn = (long: string, short: string) => `/${long}`.endsWith(`/${short}`);
  const distance = (path: string) => Math.abs(path.length - wanted.length);
  return checkout
    .get(lastName(wanted))
    ?.filter(([path]) => endsIn(path, wanted) || endsIn(wanted, path))
    .sort(([a], [b]) => distance(a) - distance(b))[0]?.[1];
}

/** From a function's first line to its name, past attributes. */
const HEAD_LINES = 8;

interface Declared {
  readonly name: string;
  readonly line: number | null;
}

/** Why `source` can't be the file in which these lines ran, or `undefined` if it may be. */
export function findMismatch(
  source: readonly string[],
  { name, line }: Declared,
  ran: readonly number[],
): string | undefined {
  const beyond = ran.find((number) => number > source.length);
  if (beyond !== undefined) {
    return `it has no line ${beyond}`;
  }
  const declared = /^[^{($]*?([^:\\{($]+)$/.exec(name)?.[1];
  const head = line ? source.slice(line - 1, line + HEAD_LINES).join("\n") : "";
  if (declared && line && !head.toLowerCase().includes(declared.toLowerCase())) {
    return `${declared} is not at line ${line}`;
  }
  // A file's last instruction is given the line after its end.
  const isBlank = (number: number) => /^\s*(\/\/.*)?$/.test(source[number - 1]);
  const blank = ran.find((number) => number < source.length && isBlank(number));
  return blank === undefined ? undefined : `line ${blank} has no code`;
}
