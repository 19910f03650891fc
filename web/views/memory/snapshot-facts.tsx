// The heading of a heap snapshot: why it was taken and, at the memory limit, what failed.

import type { VNode } from "preact";
import type { Summary } from "../../lib/answers";
import type { KeptRequest } from "../../lib/fleet-answers";
import { formatBytes, formatMoment } from "../../lib/format";
import { SNAPSHOT_CAUSES } from "../../lib/heap-answers";
import { Badge, Source } from "../parts/cells";
import { Facts } from "../parts/layout";
import { apiUrl, useApi } from "../state/api";

export function SnapshotFacts({ request }: { request: KeptRequest }): VNode {
  const { labels, id, time } = request;
  const { answer } = useApi<Summary>(apiUrl("holders", [["id", id]], { limit: 1 }));
  const { heap_bytes: used, refused_bytes: refused } = answer?.counters ?? {};
  const failure = answer?.failure;
  const calls = failure?.stack.map(({ name }) => name);
  return (
    <Facts
      look="inline"
      facts={[
        [
          "Kind",
          <Badge key="kind" tone="accent">
            Heap snapshot
          </Badge>,
        ],
        ["Taken", SNAPSHOT_CAUSES[labels.snapshot ?? ""]],
        ["In use", used !== undefined && formatBytes(used)],
        ["Failed to allocate", refused !== undefined && formatBytes(refused)],
        ["In", calls && <span title={calls.join("\n")}>{calls.slice(-2).join(" → ")}</span>],
        ["At", failure?.file && <Source file={failure.file} line={failure.line ?? 0} />],
        ["Release", labels.release],
        ["Host", labels.host],
        ["Process", labels.pid],
        ["When", formatMoment(Date.parse(time))],
      ]}
    />
  );
}
