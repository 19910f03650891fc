// The folder of source that the reader has chosen. Its files are read in the browser and never sent.

import { useEffect, useState } from "preact/hooks";
import { type Checkout, findFile, indexCheckout } from "../../lib/checkout";
import { Cell, useCell } from "./cell";

export const checkout = new Cell<Checkout<File> | undefined>(undefined);

export function chooseCheckout(files: FileList | null): void {
  if (files?.length) {
    const pathOf = (file: File) => file.webkitRelativePath.replace(/^[^/]*\//, "");
    checkout.set(indexCheckout([...files].map((file) => [pathOf(file), file] as const)));
  }
}

/** The file's lines; `null` if the checkout lacks it; `undefined` with no checkout, or until read. */
export function useSource(path: string): readonly string[] | null | undefined {
  const files = useCell(checkout);
  const file = files && findFile(files, path);
  const [read, setRead] = useState<{ file: File; lines: string[] | null } | undefined>(undefined);
  useEffect(() => {
    let isCurrent = true;
    file
      ?.text()
      .then(
        (text) => text.split(/\r\n?|\n/),
        () => null,
      )
      .then((lines) => isCurrent && setRead({ file, lines }));
    return () => {
      isCurrent = false;
    };
  }, [file]);
  if (files && !file) {
    return null;
  }
  return read?.file === file ? read?.lines : undefined;
}
