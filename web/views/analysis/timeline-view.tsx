// One request in time order: its queries and blocks, and under them its longer calls.

import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import type { Statement, TimelineAnswer } from "../../lib/answers";
import { spanColor } from "../../lib/colors";
import { formatCount, formatCounted, formatTime } from "../../lib/format";
import { NO_ZOOM } from "../../lib/pipeline";
import { NO_BOX } from "../../lib/rows";
import { spanTitle } from "../../lib/schema";
import { matcher, type Named, nextMatch } from "../../lib/search";
import { type Span, ticks, WHOLE } from "../../lib/span";
import { layoutTimeline } from "../../lib/timeline-layout";
import { BoxChart } from "../boxes/box-chart";
import { colorFrames, Legend } from "../flame/legend";
import { FunctionName, Source } from "../parts/cells";
import { Search } from "../parts/controls";
import { Facts, Message } from "../parts/layout";
import { apiUrl } from "../state/api";
import { Cell, useCell } from "../state/cell";
import { currentPlace, type Step, setOptions } from "../state/navigation";
import { darkMode } from "../state/preferences";
import { Report, type ViewProps } from "./report";

const TICK_SPACE_PX = 120;

function Ruler({ painted, durationUs }: { painted: Cell<Span>; durationUs: number }): VNode {
  const [fromUs, toUs] = useCell(painted).map((edge) => edge * durationUs);
  // Unlike other times, neighbouring ticks may differ only in their fifth digit.
  const label = (us: number) => `${Number((us / 1000).toPrecision(10))} ms`;
  return (
    <div class="ruler" aria-hidden="true">
      {ticks(fromUs, toUs, innerWidth / TICK_SPACE_PX).map((us) => (
        <span key={us} style={{ left: `${(100 * (us - fromUs)) / (toUs - fromUs)}%` }}>
          {label(us)}
        </span>
      ))}
    </div>
  );
}

interface Item {
  readonly name: string;
  readonly file: string | null;
  readonly line: number | null;
  readonly color: string;
  /** Only a span has these. */
  readonly kindName?: string;
  readonly caller?: string | null;
  readonly runs?: number;
  readonly busy_us?: number;
}

function searchable({ kindName = "", name, file }: Item): Named {
  return { name: `${kindName}\n${name}`, file };
}

/** By box, in the order of `layoutTimeline`, and the key to their colours. */
function describeBoxes({ frames, calls, spans }: TimelineAnswer, isDark: boolean) {
  const weights = new Float64Array(frames.length);
  calls.frame.forEach((frame, call) => {
    weights[frame] += calls.wall_us[call];
  });
  const { colors, key } = colorFrames(frames, weights, "package", isDark);
  const functions = frames.map((frame, index): Item => ({ ...frame, color: colors[index] }));
  const kindColor = (kind: Statement["kind"]) => spanColor(kind, isDark);
  const items = spans
    .map(
      ({ text, kind, caller, runs, busy_us }): Item => ({
        name: text,
        file: null,
        line: null,
        color: kindColor(kind),
        kindName: spanTitle(kind),
        caller,
        runs,
        busy_us,
      }),
    )
    .concat(calls.frame.map((frame) => functions[frame]));
  const kinds = [...new Set(spans.map(({ kind }) => kind))];
  return {
    items,
    key: [...kinds.map((kind) => [spanTitle(kind), kindColor(kind)] as const), ...key],
  };
}

function Timeline({ answer }: { answer: TimelineAnswer }): VNode {
  const { zoom, search = "" } = useCell(currentPlace).options;
  const isDark = useCell(darkMode);
  const [painted] = useState(() => new Cell(WHOLE));
  const rows = useMemo(() => layoutTimeline(answer), [answer]);
  const { items, key } = useMemo(() => describeBoxes(answer, isDark), [answer, isDark]);
  const scene = useMemo(
    () => ({
      rows,
      label: (box: number) => {
        const { name, runs = 1 } = items[box];
        return runs > 1 ? `${formatCount(runs)} × ${name}` : name;
      },
      color: (box: number) => items[box].color,
    }),
    [rows, items],
  );
  const marked = useMemo(() => {
    const isWanted = matcher(search);
    const wanted =
      isWanted && new Set([...new Set(items)].filter((item) => isWanted(searchable(item))));
    return wanted && Uint8Array.from(items, (item) => Number(wanted.has(item)));
  }, [items, search]);

  if (rows.order.length === 0) {
    return (
      <Message title="No timeline">
        <p>A timeline shows the calls and queries of one traced request.</p>
      </Message>
    );
  }
  const selected = rows.width[Number(zoom)] > 0 ? Number(zoom) : NO_BOX;
  const facts = (box: number): [string, string][] => {
    const { runs = 1, busy_us = 0 } = items[box];
    const length = formatTime(rows.width[box] * answer.duration_us);
    const took = `${formatTime(busy_us)} in ${formatCount(runs)} runs, over ${length}`;
    return [
      ["Took", runs > 1 ? took : length],
      ["Began at", formatTime(rows.left[box] * answer.duration_us)],
    ];
  };
  const details = (box: number) => (
    <>
      <div class="subject">
        <FunctionName name={items[box].name} />
        <Source file={items[box].file} line={items[box].line} />
      </div>
      <Facts
        look="inline"
        facts={[["Kind", items[box].kindName], ...facts(box), ["Caller", items[box].caller]]}
      />
    </>
  );
  const found = marked?.reduce((sum, mark) => sum + mark, 0);
  const zoomTo = (box: number, step?: Step) => setOptions({ ...NO_ZOOM, zoom: `${box}` }, step);
  const zoomToMatch = (step: 1 | -1) => {
    const inTimeOrder = [...rows.order]
      .filter((box) => marked?.[box])
      .sort((a, b) => rows.left[a] - rows.left[b]);
    const next = nextMatch(inTimeOrder, selected, step);
    if (next !== undefined) {
      zoomTo(next, inTimeOrder.includes(selected) ? "replace" : "push");
    }
  };
  return (
    <div class="graph">
      <div class="toolbar">
        <Search label="Search calls and queries" onEnter={zoomToMatch}>
          {found !== undefined && formatCounted(found, "match", "matches")}
        </Search>
        <Legend entries={key} />
      </div>
      <Ruler painted={painted} durationUs={answer.duration_us} />
      <BoxChart
        label="Timeline"
        scene={scene}
        marked={marked}
        selected={selected}
        painted={painted}
        onPick={zoomTo}
        tooltip={details}
        describe={(box) => [items[box].name, ...facts(box).flat()].join(" ")}
      />
      <section class="selected-box" aria-label="Selected call">
        {selected === NO_BOX ? (
          <span class="hint">Only calls that lasted long enough to see are on the timeline.</span>
        ) : (
          details(selected)
        )}
      </section>
    </div>
  );
}

export function TimelineView({ terms, onSummary }: ViewProps): VNode {
  return (
    <Report<TimelineAnswer> url={apiUrl("timeline", terms)} onSummary={onSummary}>
      {(answer) => <Timeline answer={answer} />}
    </Report>
  );
}
