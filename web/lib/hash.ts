/** A short, stable number for a text. Not for security. */
export function hashText(text: string): number {
  let hash = 0;
  for (let index = 0; index < text.length; index++) {
    hash = Math.imul(hash ^ text.charCodeAt(index), 0x9e3779b1) >>> 3;
  }
  return hash;
}
