// Edits a selection: a menu for each built-in label, a chip for every other term, and the range.

import type { VNode } from "preact";
import { useId, useState } from "preact/hooks";
import type { LabelsAnswer } from "../../lib/fleet-answers";
import { orderReleases } from "../../lib/releases";
import { displayName, labelKey } from "../../lib/schema";
import {
  exactly,
  formatSelection,
  onlyTerms,
  parseSelection,
  type Selection,
  type Term,
  termValue,
  withTerms,
} from "../../lib/selection";
import { isAllTime, keepingRange } from "../../lib/time-range";
import { Chip, type Choice, Select, submitted } from "../parts/controls";
import { Icon } from "../parts/icon";
import { Popover } from "../parts/popover";
import { apiUrl, ask, useApi } from "../state/api";
import { RangePicker, type SelectionProps } from "./range-picker";

const MENUS = ["app", "release", "host", "type"];
const ANY = "*";
const SUGGESTED = ["status=5xx", "failed=1", "method=POST", "min_ms=500", "kind=trace", "pinned=1"];

type Known = LabelsAnswer["labels"];

/** The collector alone knows what a filter may be, so it is asked before the page depends on one. */
async function checked(selection: Selection, text: string): Promise<Selection> {
  const terms = parseSelection(text);
  if (!terms) {
    throw new Error("Write key=value, and put a value with spaces in double quotes.");
  }
  await ask(apiUrl("profiles", [], { q: formatSelection(terms), limit: 1 }));
  return [...selection, ...terms];
}

function AddFilter({ selection, onChange, known }: SelectionProps & { known: Known }): VNode {
  const listId = useId();
  const [problem, setProblem] = useState("");
  const onSubmit = submitted(({ filter }) =>
    checked(selection, filter).then(onChange, (error: Error) => setProblem(error.message)),
  );
  const custom = Object.entries(known)
    .filter(([key]) => !MENUS.includes(key))
    .flatMap(([key, values = []]) =>
      values.map(({ value }) => formatSelection([[labelKey(key), exactly(value)]])),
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
      {problem && (
        <p class="worse" role="alert">
          {problem}
        </p>
      )}
      <p class="hint">
        Any label, as in <code>region=eu</code>, <code>host!=web-3</code> or{" "}
        <code>route=/api/*</code>
      </p>
      <button type="submit">Add filter</button>
    </form>
  );
}

/** What the range holds: all the apps, and the other labels of the chosen app. */
function useKnownLabels(selection: Selection, isWanted: boolean): Known {
  const range = onlyTerms(selection, ["from", "to"]);
  const reach = isAllTime(selection) ? withTerms(range, { from: "0" }) : range;
  const app = onlyTerms(selection, ["app", "app!"]);
  const appsUrl = isWanted && app.length > 0 ? apiUrl("labels", reach, { key: "app" }) : undefined;
  const ofApp = useApi<LabelsAnswer>(isWanted ? apiUrl("labels", [...reach, ...app]) : undefined);
  return { ...ofApp.answer?.labels, ...useApi<LabelsAnswer>(appsUrl).answer?.labels };
}

interface FilterBarProps extends SelectionProps {
  /** A key that the page shows by itself. */
  implied?: string;
  /** For a page that is always about now. */
  hasNoRange?: boolean;
}

export function FilterBar({ selection, onChange, implied, hasNoRange }: FilterBarProps): VNode {
  const isOneRequest = termValue(selection, "id") !== undefined;
  const known = useKnownLabels(selection, !isOneRequest);
  const change = (next: Selection) => onChange(keepingRange(selection, next, Date.now() / 1000));
  const choose = (key: string, value: string) => {
    const isNewApp = key === "app" && value !== ANY && termValue(selection, key) !== undefined;
    const changes = { [key]: value === ANY ? undefined : value };
    change(withTerms(selection, isNewApp ? { ...changes, release: undefined } : changes));
  };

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
          choices={[
            [ANY, "All"],
            ...valuesOf(key).map(({ value }): Choice => [exactly(value), value]),
          ]}
          onChange={(value) => choose(key, value)}
        />
      ))}
      {selection.filter(isChip).map((term) => (
        <Chip
          key={term.join("=")}
          text={formatSelection([term])}
          onRemove={() => change(selection.filter((other) => other !== term))}
        />
      ))}
      {!isOneRequest && (
        <>
          <Popover button={<Icon name="filter" />} label="Add a filter" buttonClass="square">
            {(close) => (
              <AddFilter
                selection={selection}
                known={known}
                onChange={(next) => {
                  close();
                  change(next);
                }}
              />
            )}
          </Popover>
          {!hasNoRange && <RangePicker selection={selection} onChange={onChange} />}
        </>
      )}
    </>
  );
}
