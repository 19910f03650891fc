// What every view of an analysis starts from.

import type { ComponentChildren, VNode } from "preact";
import { useLayoutEffect } from "preact/hooks";
import type { Summary } from "../../lib/answers";
import type { Term } from "../../lib/selection";
import { Release } from "../parts/cells";
import { Empty, Loaded } from "../parts/layout";
import { Notes } from "../parts/notes";
import { useApi } from "../state/api";

export interface ViewProps {
  /** The selection, the transforms and the metric. */
  terms: readonly Term[];
  /** Every answer describes its source, so the page needs no request of its own for that. */
  onSummary?(summary: Summary | undefined): void;
}

interface ReportProps<Answer> extends Pick<ViewProps, "onSummary"> {
  url: string;
  children(answer: Answer): ComponentChildren;
}

export function Report<Answer extends Summary>(props: ReportProps<Answer>): VNode {
  const loading = useApi<Answer>(props.url);
  const { answer } = loading;
  useLayoutEffect(() => {
    if (answer) {
      props.onSummary?.(answer.empty ? undefined : answer);
    }
  }, [answer]);

  const show = (loaded: Answer) =>
    loaded.empty ? (
      <Empty answer={loaded} />
    ) : (
      <Release.Provider value={loaded.labels.release}>
        <Notes of={loaded} />
        {props.children(loaded)}
      </Release.Provider>
    );
  return <Loaded from={loading}>{show}</Loaded>;
}
