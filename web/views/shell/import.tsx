// Imports files that are chosen, or dropped anywhere on the page.

import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { formatCounted } from "../../lib/format";
import { requestHref } from "../../lib/links";
import { href } from "../../lib/place";
import { schema } from "../../lib/schema";
import { Icon, IconButton } from "../parts/icon";
import { apiUrl, ask, caller, refresh, role } from "../state/api";
import { go } from "../state/navigation";
import { tell, tellError } from "../state/toast";

/** Gives the ids of its profiles. */
async function importFile(file: File): Promise<string[]> {
  tell(`Importing ${file.name}…`);
  const url = apiUrl("import", [], { name: file.name });
  return (await ask<{ ids: string[] }>(url, { method: "POST", body: file })).ids;
}

/** A bad file stops no other. `folders` are the names of those that are not files at all. */
async function importFiles(files: readonly File[], folders: readonly string[]): Promise<void> {
  if (role.get() !== "full" || caller.get().app !== undefined) {
    throw new Error("Your token can’t import files: that needs the full role, for all apps.");
  }
  const imported: string[][] = [];
  const problems: string[] = [];
  for (const file of files) {
    if (folders.includes(file.name)) {
      problems.push(`${file.name} is a folder. Drop the files that are in it.`);
      continue;
    }
    await importFile(file).then(
      (ids) => imported.push(ids),
      ({ message }: Error) =>
        problems.push(message.includes(file.name) ? message : `${file.name}: ${message}`),
    );
  }
  const ids = imported.flat();
  if (ids.length > 0) {
    const ticked = ids.length === 2 ? ids.join(",") : undefined;
    go(ids.length === 1 ? requestHref(ids[0]) : href("requests", [["from", "0"]], { ticked }));
    refresh();
  }
  const all = formatCounted(files.length, "file");
  if (problems.length > 0) {
    const tally = files.length > 1 ? [`Imported ${imported.length} of ${all}.`] : [];
    throw new Error([...tally, ...problems].join("\n"));
  }
  tell(`Imported ${all}`);
}

function take(files: FileList | null, items: Iterable<DataTransferItem> = []): void {
  const entries = [...items].map((item) => item.webkitGetAsEntry());
  const folders = entries.flatMap((entry) => (entry?.isDirectory ? entry.name : []));
  if (files?.length) {
    importFiles([...files], folders).catch(tellError);
  }
}

export function Import(): VNode {
  const input = useRef<HTMLInputElement>(null);
  const [isOver, setIsOver] = useState(false);

  useEffect(() => {
    const listening = new AbortController();
    const onDrag = (event: DragEvent) => {
      if (event.dataTransfer?.types.includes("Files")) {
        event.preventDefault();
        setIsOver(event.type === "dragover" || event.relatedTarget !== null);
        if (event.type === "drop") {
          take(event.dataTransfer.files, event.dataTransfer.items);
        }
      }
    };
    for (const type of ["dragover", "dragleave", "drop"] as const) {
      addEventListener(type, onDrag, { signal: listening.signal });
    }
    return () => listening.abort();
  }, []);

  return (
    <>
      <IconButton icon="upload" label="Import a file" onClick={() => input.current?.click()} />
      <input
        ref={input}
        type="file"
        multiple
        hidden
        onChange={({ currentTarget }) => {
          take(currentTarget.files);
          currentTarget.value = "";
        }}
      />
      {isOver && (
        <div class="drop-zone">
          <Icon name="upload" />
          Drop a profile to import it: {schema.import_formats}
        </div>
      )}
    </>
  );
}
