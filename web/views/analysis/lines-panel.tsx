// One function's lines with their cost, beside its source once the reader has chosen a checkout.

import type { VNode } from "preact";
import { type Frame, type LineRow, type LinesAnswer, perRequest } from "../../lib/answers";
import { findMismatch } from "../../lib/checkout";
import { formatCount, formatValue } from "../../lib/format";
import { hrefWith } from "../../lib/place";
import { Amount, Source } from "../parts/cells";
import { Loaded } from "../parts/layout";
import { Notes } from "../parts/notes";
import { SidePanel } from "../parts/side-panel";
import { useApi } from "../state/api";
import { useCell } from "../state/cell";
import { chooseCheckout, useSource } from "../state/checkout";
import { currentPlace } from "../state/navigation";

/** Source is shown up to this far from a line that has a cost. */
const CONTEXT_LINES = 4;

function ChooseCheckout(): VNode {
  return (
    <label class="button" title="Its files are read in this browser, and are never sent">
      Choose your checkout…
      <input
        type="file"
        class="unseen"
        ref={(input) => input?.setAttribute("webkitdirectory", "")}
        onChange={(event) => chooseCheckout(event.currentTarget.files)}
      />
    </label>
  );
}

function Callees({ row, answer }: { row: LineRow; answer: LinesAnswer }): VNode {
  const place = useCell(currentPlace);
  const links = row.callees.map(({ id, name, file, calls }) => (
    <span key={id}>
      {file ? <a href={hrefWith(place, { function: id })}>{name}</a> : name}
      {calls !== null && ` ×${formatCount(perRequest(answer, calls))}`}
    </span>
  ));
  return <div class="callees">{links}</div>;
}

function shownLines(ran: readonly number[], first: number | null, length: number): number[] {
  const around = (line: number) =>
    Array.from({ length: 2 * CONTEXT_LINES + 1 }, (_, i) => line - CONTEXT_LINES + i);
  const near = ran.flatMap(around).filter((line) => line >= (first || 1) && line <= length);
  return [...new Set([...ran, ...near, ...(first && length ? [first] : [])])].sort((a, b) => a - b);
}

function FunctionLines({ answer, subject }: { answer: LinesAnswer; subject: Frame }): VNode {
  const source = useSource(subject.file ?? "");
  // Functions of one name may be in several files.
  const own = answer.lines.filter((row) => row.function_id === subject.id);
  const rows = new Map(own.map((row) => [row.line, row]));
  const ran = [...rows.keys()];
  const mismatch = source && findMismatch(source, subject, ran);
  const warnings = [
    source === null && `The checkout has no ${subject.file}.`,
    mismatch && `This is not the file that ran: ${mismatch}. Is it another release?`,
  ].filter((warning) => typeof warning === "string");
  const mean = (sum: number) => perRequest(answer, sum);
  const whole = mean(answer.function?.total ?? 0);
  const hasSelf = answer.kind !== "trace";

  const lines = shownLines(ran, subject.line, source?.length ?? 0).map((line, index, all) => {
    const row = rows.get(line);
    return (
      <tr key={line} class={index > 0 && all[index - 1] < line - 1 ? "after-gap" : undefined}>
        <th scope="row">
          <Source file={subject.file} line={line} isShort />
        </th>
        <td class="number">
          {row && <Amount value={mean(row.total)} whole={whole} unit={answer.unit} />}
        </td>
        {hasSelf && (
          <td class="number">{!!row?.self && formatValue(mean(row.self), answer.unit)}</td>
        )}
        <td>
          {source && <code>{source[line - 1]}</code>}
          {row && <Callees row={row} answer={answer} />}
        </td>
      </tr>
    );
  });
  return (
    <>
      <header>
        <h3>{subject.name}</h3>
        <Source file={subject.file} line={subject.line} />
        <div class="controls">
          <ChooseCheckout />
          {answer.unplaced > 0 && (
            <span class="hint">
              {formatValue(mean(answer.unplaced), answer.unit)} is at no known line
            </span>
          )}
        </div>
        <Notes of={{ notes: warnings, truncated: true }} />
      </header>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it */}
      <section class="source-lines" aria-label="Lines of the function" tabIndex={0}>
        <table>
          <thead>
            <tr>
              <th scope="col">Line</th>
              <th scope="col" class="number">
                Total
              </th>
              {hasSelf && (
                <th scope="col" class="number">
                  Self
                </th>
              )}
              <th scope="col">{source ? "Source" : "Calls"}</th>
            </tr>
          </thead>
          <tbody>{lines}</tbody>
        </table>
      </section>
    </>
  );
}

export function LinesPanel({ url }: { url: string }): VNode {
  return (
    <SidePanel label="Lines of a function" option="function">
      <Loaded from={useApi<LinesAnswer>(url)}>
        {(answer) =>
          answer.function ? (
            <FunctionLines answer={answer} subject={answer.function} />
          ) : (
            <Notes of={answer} />
          )
        }
      </Loaded>
    </SidePanel>
  );
}
