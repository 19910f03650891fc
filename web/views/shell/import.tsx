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

async function importFiles(files: readonly File[]): Promise<void> {
  if (role.get() !== "full" || caller.get().app !== undefined) {
    throw new Error("Your token can’t import files: that needs the full role, for all apps.");
  }
  let ids: string[] = [];
  for (const file of files) {
    tell(`Importing ${file.name}…`);
    const url = apiUrl("import", [], { name: file.name });
    const imported = await ask<{ ids: string[] }>(url, { method: "POST", body: file });
    ids = ids.concat(imported.ids);
  }
  tell(`Imported ${formatCounted(files.length, "file")}`);
  const ticked = ids.length === 2 ? ids.join(",") : undefined;
  go(ids.length === 1 ? requestHref(ids[0]) : href("requests", [["from", "0"]], { ticked }));
  refresh();
}

function take(files: FileList | null | undefined): void {
  if (files?.length) {
    importFiles([...files]).catch(tellError);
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
        take(event.type === "drop" ? event.dataTransfer.files : undefined);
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
