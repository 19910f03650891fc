import type { VNode } from "preact";
import type { Selected } from "../../lib/answers";
import { onlyTerms, type Selection, withTerms } from "../../lib/selection";
import {
  describeRange,
  hasFixedTime,
  PRESETS,
  resolveRange,
  withCovered,
  withRange,
} from "../../lib/time-range";
import { submitted } from "../parts/controls";
import { Icon } from "../parts/icon";
import { Popover } from "../parts/popover";
import { apiUrl, useApi } from "../state/api";
import { tellError } from "../state/toast";

export interface SelectionProps {
  selection: Selection;
  onChange(selection: Selection): void;
}

/** As a datetime-local input takes it. */
function localTime(unixS: number): string {
  const offsetMs = new Date(unixS * 1000).getTimezoneOffset() * 60_000;
  return new Date(unixS * 1000 - offsetMs).toISOString().slice(0, 16);
}

export function RangePicker({ selection, onChange }: SelectionProps): VNode {
  const nowS = Date.now() / 1000;
  // Where the short rollups have expired, answers cover more than was asked for.
  const url = hasFixedTime(selection) && apiUrl("histogram", onlyTerms(selection, ["from", "to"]));
  const { answer, isLoading } = useApi<Selected>(url || undefined);
  const current = describeRange(
    answer && !isLoading ? withCovered(selection, answer) : selection,
    nowS,
  );
  const range = resolveRange(selection, nowS) ?? [nowS - 3600, nowS];

  const panel = (close: () => void) => {
    const choose = (next: Selection) => {
      close();
      onChange(next);
    };
    const onSubmit = submitted(({ from, to }) => {
      if (from < to) {
        choose(withRange(selection, Date.parse(from) / 1000, Date.parse(to) / 1000));
      } else {
        tellError(new Error("The range must start before it ends."));
      }
    });
    return (
      <>
        <div class="menu">
          {PRESETS.map(([from, text]) => (
            <button
              key={from}
              type="button"
              aria-current={text === current}
              onClick={() => choose(withTerms(selection, { from, to: undefined }))}
            >
              {text}
            </button>
          ))}
        </div>
        <form class="fields" onSubmit={onSubmit}>
          <label>
            From
            <input name="from" type="datetime-local" required defaultValue={localTime(range[0])} />
          </label>
          <label>
            To
            <input name="to" type="datetime-local" required defaultValue={localTime(range[1])} />
          </label>
          <button type="submit">Use this range</button>
        </form>
      </>
    );
  };
  const button = (
    <>
      <Icon name="clock" />
      <span class="cut">{current}</span>
      <Icon name="chevron" />
    </>
  );
  return <Popover button={button}>{panel}</Popover>;
}
