import type { VNode } from "preact";
import { type CallersAnswer, type Edge, hasShares, perRequest } from "../../lib/answers";
import { formatCount, formatValue } from "../../lib/format";
import { NO_ZOOM } from "../../lib/pipeline";
import { hrefWith } from "../../lib/place";
import { exactSearch } from "../../lib/search";
import type { Term } from "../../lib/selection";
import { History } from "../charts/history";
import { Amount, FunctionName, Source } from "../parts/cells";
import { Facts, Loaded } from "../parts/layout";
import { SidePanel } from "../parts/side-panel";
import { type Column, Table } from "../parts/table";
import { apiUrl, useApi } from "../state/api";
import { useCell } from "../state/cell";
import { currentPlace } from "../state/navigation";
import { FocusAndHide } from "./pipeline-controls";

function Callers({ answer, terms }: { answer: CallersAnswer; terms: readonly Term[] }): VNode {
  const place = useCell(currentPlace);
  const subject = answer.function;
  const mean = (sum: number) => perRequest(answer, sum);

  const edges = (title: string, rows: readonly Edge[]) => {
    const columns: (Column<Edge> | false)[] = [
      {
        key: "name",
        title,
        cell: (edge) => (
          <a class="row-link" href={hrefWith(place, { function: edge.id })}>
            <FunctionName name={edge.name} />
          </a>
        ),
      },
      subject.calls !== null && {
        key: "calls",
        title: "Calls",
        widthPx: 76,
        needsPx: 420,
        isNumber: true,
        cell: (edge) => formatCount(mean(edge.calls ?? 0)),
      },
      {
        key: "total",
        title: "Total",
        widthPx: 156,
        isNumber: true,
        cell: ({ total }) => (
          <Amount
            value={mean(total)}
            whole={hasShares(answer) && mean(subject.total)}
            unit={answer.unit}
          />
        ),
      },
    ];
    return rows.length > 0 && <Table label={title} rows={rows} columns={columns} />;
  };

  const inFlame = { ...NO_ZOOM, view: "flame", search: exactSearch(subject.name) };
  return (
    <>
      <header>
        <h3>{subject.name}</h3>
        <Source file={subject.file} line={subject.line} />
        <Facts
          look="inline"
          facts={[
            ["Total", formatValue(mean(subject.total), answer.unit)],
            ["Self", formatValue(mean(subject.self), answer.unit)],
            ["Calls", subject.calls !== null && formatCount(mean(subject.calls))],
          ]}
        />
        <div class="controls">
          <a class="button" href={hrefWith(place, inFlame)}>
            Show in flame graph
          </a>
          {subject.file && (
            <a class="button" href={hrefWith(place, { view: "lines", search: undefined })}>
              Show lines
            </a>
          )}
          <FocusAndHide frame={subject} />
        </div>
      </header>
      <History terms={terms} of={{ function: subject.id }} />
      {edges("Callers", answer.callers)}
      {edges("Callees", answer.callees)}
    </>
  );
}

export function CallersPanel({ terms, id }: { terms: readonly Term[]; id: string }): VNode {
  return (
    <SidePanel label="Callers and callees" option="function">
      <Loaded from={useApi<CallersAnswer>(apiUrl("callers", terms, { function: id }))}>
        {(answer) => !answer.empty && <Callers answer={answer} terms={terms} />}
      </Loaded>
    </SidePanel>
  );
}
