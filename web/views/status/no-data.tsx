// What stands in for a page with no requests: a wider range to try, or how to send the first one.

import type { VNode } from "preact";
import { useEffect, useRef } from "preact/hooks";
import type { Selected } from "../../lib/answers";
import type { StatusAnswer } from "../../lib/fleet-answers";
import { href } from "../../lib/place";
import { type Selection, withTerms } from "../../lib/selection";
import { Card, Empty, Loaded } from "../parts/layout";
import { apiUrl, refresh, useApi } from "../state/api";
import { currentPlace } from "../state/navigation";
import { Setup } from "./setup";

const POLL_MS = 2000;

export function NoData({ answer, selection }: { answer: Selected; selection: Selection }): VNode {
  const loading = useApi<StatusAnswer>(apiUrl("status", [], { limit: 1 }), POLL_MS);
  const oldest = loading.answer?.store?.oldest;
  const wasBare = useRef(false);
  useEffect(() => {
    if (oldest && wasBare.current) {
      refresh();
    }
    wasBare.current = oldest === null;
  }, [oldest]);

  const show = (status: StatusAnswer) => {
    if (!oldest) {
      return (
        <div class="welcome">
          <Card title="Waiting for the first request">
            <Setup status={status} />
          </Card>
        </div>
      );
    }
    const allTime = withTerms(selection, { from: "0", to: undefined });
    return (
      <div class="card">
        <Empty answer={answer}>
          <div class="controls">
            <a class="button" href={href(currentPlace.get().page, allTime)}>
              Search all time
            </a>
            <a class="button" href={href("fleet")}>
              Clear the filters
            </a>
          </div>
        </Empty>
      </div>
    );
  };
  return <Loaded from={loading}>{show}</Loaded>;
}
