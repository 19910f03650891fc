// Edits a selection: a menu for each built-in label, a chip for every other term, and the range.

import type { VNode } from "preact";
import { useId } from "preact/hooks";
import type { LabelsAnswer } from "../../lib/fleet-answers";
import { orderReleases } from "../../lib/releases";
import { displayName, labelKey } from "../../lib/schema";
import {
  formatSelection,
  onlyTerms,
  parseSelection,
  type Term,
  termValue,
  withTerms,
} from "../../lib/selection";
import { Chip, type Choice, Select, submitted } from "../parts/controls";
import { Icon } from "../parts/icon";
import { Popover } from "../parts/popover";
import { apiUrl, useApi } from "../state/api";
import { tellError } from "../state/toast";
import { RangePicker, type SelectionProps } from "./range-picker";

const MENUS = ["app", "release", "host", "type"];
const ANY = "*";
const SUGGESTED = ["status=5xx", "failed=1", "method=POST", "min_ms=500", "kind=trace", "pinned=1"];

type Known = LabelsAnswer["labels"];

function AddFilter({ selection, onChange, known }: SelectionProps & { known: Known }): VNode {
  const listId = useId();
  const panel = (close: () => void) => {
    const onSubmit = submitted(({ filter }) => {
      const terms = parseSelection(filter);
      if (terms) {
        close();
        onChange([...selection, ...terms]);
      } else {
        tellError(new Error("Write key=value, and put a value with spaces in double quotes."));
      }
    });
    const custom = Object.entries(known)
      .filter(([key]) => !MENUS.includes(key))
      .flatMap(([key, values = []]) =>
        values.map(({ value }) => formatSelection([[labelKey(key), value]])),
      );
    return (
      <form class="fields" onSubmit={onSubmit}>
        <label>
          Filter
          <input name="filter" list={listId} required autofocus placeholder="key=value" />
        </label>
        <datalist id={listId}>
          {[...custom, ...SUGGESTED].map((text) => (
            <option key={text} value={text} />
          ))}
        </datalist>
        <p class="hint">
          Any label, as in <code>region=eu</code>, <code>host!=web-3</code> or{" "}
          <code>route=/api/*</code>
        </p>
        <button type="submit">Add filter</button>
      </form>
    );
  };
  return (
    <Popover button={<Icon name="filter" />} label="Add a filter" buttonClass="square">
      {panel}
    </Popover>
  );
}

interface FilterBarProps extends SelectionProps {
  /** A key that the page shows by itself. */
  implied?: string;
  /** For a page that is always about now. */
  hasNoRange?: boolean;
}

export function FilterBar({ selection, onChange, implied, hasNoRange }: FilterBarProps): VNode {
  const isOneRequest = termValue(selection, "id") !== undefined;
  // Each menu offers what the range holds, whatever the other menus are set to.
  const reach = onlyTerms(selection, ["from", "to"]);
  const isAllTime = reach.length === 0 && termValue(selection, "release") !== undefined;
  const labelsUrl = apiUrl("labels", isAllTime ? [["from", "0"]] : reach);
  const known = useApi<LabelsAnswer>(isOneRequest ? undefined : labelsUrl).answer?.labels ?? {};

  const valuesOf = (key: string) => {
    const values = (known[key] ?? []).filter(({ value }) => value !== "");
    return key === "release" ? orderReleases(values) : values;
  };
  const menus = MENUS.filter((key) => {
    const given = onlyTerms(selection, [key]).length;
    return given === 1 || (given === 0 && valuesOf(key).length > (key === "type" ? 1 : 0));
  });
  const isChip = ([key]: Term) => ![...menus, "from", "to", implied].includes(key);

  return (
    <>
      {menus.map((key) => (
        <Select
          key={key}
          label={displayName(key)}
          value={termValue(selection, key) ?? ANY}
          choices={[[ANY, "All"], ...valuesOf(key).map(({ value }): Choice => [value, value])]}
          onChange={(value) =>
            onChange(withTerms(selection, { [key]: value === ANY ? undefined : value }))
          }
        />
      ))}
      {selection.filter(isChip).map((term) => (
        <Chip
          key={term.join("=")}
          text={formatSelection([term])}
          onRemove={() => onChange(selection.filter((other) => other !== term))}
        />
      ))}
      {!isOneRequest && (
        <>
          <AddFilter selection={selection} onChange={onChange} known={known} />
          {!hasNoRange && <RangePicker selection={selection} onChange={onChange} />}
        </>
      )}
    </>
  );
}
