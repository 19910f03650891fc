// Shortens a function's name to fit its box.

/** `App\Cart::price` is `App\` and `Cart::price`. Closures, files and queries stay whole. */
export function splitNamespace(name: string): [namespace: string, rest: string] {
  const namespace = /^(?:[\p{L}\p{N}_]+\\)+/u.exec(name)?.[0] ?? "";
  return [namespace, name.slice(namespace.length)];
}

const FEWEST_CHARACTERS = 3;

/** How many UTF-16 units of `text` fit. */
function fitting(text: string, roomPx: number, characterPx: (code: number) => number): number {
  let length = 0;
  for (let usedPx = 0; length < text.length; ) {
    const code = text.codePointAt(length) ?? 0;
    usedPx += characterPx(code);
    if (usedPx > roomPx) {
      break;
    }
    length += code > 0xffff ? 2 : 1;
  }
  return length;
}

/** Gives up the namespace or folders first, then the end; "" if too little would be left. */
export function fitLabel(
  name: string,
  roomPx: number,
  characterPx: (code: number) => number,
): string {
  if (fitting(name, roomPx, characterPx) === name.length) {
    return name;
  }
  const short = splitNamespace(name)[1].replace(/^(\{\w+:).*\//, "$1");
  if (fitting(short, roomPx, characterPx) === short.length) {
    return short;
  }
  const length = fitting(short, roomPx - characterPx(0x2026), characterPx);
  return length >= FEWEST_CHARACTERS ? `${short.slice(0, length)}…` : "";
}
