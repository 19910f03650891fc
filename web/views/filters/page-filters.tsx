import type { VNode } from "preact";
import type { Selection } from "../../lib/selection";
import { IconButton } from "../parts/icon";
import { refresh } from "../state/api";
import { setSelection } from "../state/navigation";
import { FilterBar } from "./filter-bar";

/** The filter bar of a page whose own selection it edits. */
export function PageFilters(props: { selection: Selection; implied?: string }): VNode {
  return (
    <>
      <FilterBar {...props} onChange={setSelection} />
      <IconButton icon="refresh" label="Refresh" onClick={refresh} />
    </>
  );
}
