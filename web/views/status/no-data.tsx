// What stands in for a page with no requests: a wider range to try, or how to send the first one.

import type { VNode } from "preact";
import { useEffect } from "preact/hooks";
import type { Selected } from "../../lib/answers";
import type { StatusAnswer } from "../../lib/fleet-answers";
import { href } from "../../lib/place";
import { type Selection, withTerms } from "../../lib/selection";
import { Card, Empty, Loaded } from "../parts/layout";
import { apiUrl, refresh, useApi } from "../state/api";
import { currentPlace } from "../state/navigation";
import { Setup } from "./setup";

const POLL_MS = 2000;
/** The status is also a poll of its own, so that a collector that hangs is noticed. */
const WATCH_MS = 10_000;

interface NoDataProps {
  answer: Selected;
  selection: Selection;
  /** A newer answer is on its way. */
  isAsking: boolean;
}

/** It keeps asking, so the page fills by itself once there is data. */
export function NoData({ answer, selection, isAsking }: NoDataProps): VNode {
  const loading = useApi<StatusAnswer>(apiUrl("status", [], { limit: 1 }), WATCH_MS);
  const oldest = loading.answer?.store?.oldest;
  useEffect(() => {
    const timer = loading.isLoading || isAsking ? undefined : setTimeout(refresh, POLL_MS);
    return () => clearTimeout(timer);
  }, [loading.answer, loading.isLoading, isAsking]);

  const show = (status: StatusAnswer) => {
    if (!oldest && status.app === null) {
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
