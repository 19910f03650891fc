// A route's heap snapshots, the button that asks for one, and a worker's memory from job to job.

import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { KeptRequest, ProfilesAnswer, TraceOrder } from "../../lib/fleet-answers";
import { formatMoment } from "../../lib/format";
import { SNAPSHOT_CAUSES } from "../../lib/heap-answers";
import { compareHref, orderTerms, requestHref } from "../../lib/links";
import type { Place } from "../../lib/place";
import { onlyTerms, withTerms } from "../../lib/selection";
import { Card } from "../parts/layout";
import { type Column, Table } from "../parts/table";
import { apiUrl, ask, role, useApi } from "../state/api";
import { useCell } from "../state/cell";
import { tellError } from "../state/toast";
import { JobMemory } from "./job-memory";

const POLL_MS = 1000;

function columns(snapshots: readonly KeptRequest[]): Column<KeptRequest>[] {
  const worker = ({ labels }: KeptRequest) => `${labels.host} ${labels.pid}`;
  const compareLink = (row: KeptRequest) => {
    const earlier = snapshots
      .slice(snapshots.indexOf(row) + 1)
      .find((other) => worker(other) === worker(row));
    return (
      earlier && (
        <a href={compareHref([["id", earlier.id]], [["id", row.id]])}>What grew since the last</a>
      )
    );
  };
  return [
    {
      key: "cause",
      title: "Snapshot",
      cell: ({ id, labels }) => (
        <a href={requestHref(id)}>{SNAPSHOT_CAUSES[labels.snapshot ?? ""] ?? "Imported"}</a>
      ),
    },
    {
      key: "time",
      title: "When",
      widthPx: 144,
      cell: ({ time }) => formatMoment(Date.parse(time)),
    },
    { key: "worker", title: "Host and process", needsPx: 760, cell: worker },
    { key: "compare", title: "Compare", needsPx: 560, cell: compareLink },
  ];
}

export function RouteMemory({ place }: { place: Place }): VNode {
  const [order, setOrder] = useState<TraceOrder | "asking" | undefined>(undefined);
  const mayAsk = useCell(role) !== "read";
  const terms = onlyTerms(place.selection, ["app", "release", "host", "route", "from", "to"]);
  const url = apiUrl("profiles", withTerms(terms, { kind: "heap" }), { limit: 20 });
  const { answer } = useApi<ProfilesAnswer>(url, order && POLL_MS);
  const snapshots = answer?.profiles ?? [];
  useEffect(() => {
    if (
      typeof order === "object" &&
      (snapshots.some((row) => row.order === order.id) || Date.parse(order.expires) < Date.now())
    ) {
      setOrder(undefined);
    }
  }, [answer]);

  const request = async () => {
    setOrder("asking");
    const placed = await ask<TraceOrder>(apiUrl("heap", orderTerms(place.selection)), {
      method: "POST",
    });
    if (placed.agents === 0 && placed.unreachable > 0) {
      throw new Error("Workers on UDP can’t be asked for snapshots. Use a socket or a relay.");
    }
    setOrder(placed);
  };
  const fail = (error: Error) => {
    setOrder(undefined);
    tellError(error);
  };
  const button = (
    <button
      type="button"
      disabled={!mayAsk || order !== undefined}
      onClick={() => request().catch(fail)}
    >
      {order ? "Waiting for a request…" : "Take a heap snapshot"}
    </button>
  );
  return (
    <Card title="Memory" actions={button}>
      <JobMemory selection={place.selection} />
      {snapshots.length > 0 ? (
        <Table label="Heap snapshots" rows={snapshots} columns={columns(snapshots)} />
      ) : (
        <p class="progress">
          A heap snapshot shows who holds the memory. One is taken by itself at the memory limit,
          and when a worker keeps growing.
        </p>
      )}
    </Card>
  );
}
