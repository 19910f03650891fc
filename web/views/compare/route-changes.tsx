// Each route's response time on the two sides, and the function that explains a change.

import type { VNode } from "preact";
import type { RouteChange } from "../../lib/answers";
import { formatCount, formatTime } from "../../lib/format";
import { Badge, MISSING } from "../parts/cells";
import { type Column, Table } from "../parts/table";
import { CauseName, JudgedChange } from "./judged";

function figure(key: "mean" | "p50" | "p95", title: string, needsPx = 0): Column<RouteChange> {
  const cell = ({ [key]: { before_us, after_us, change_us, significant } }: RouteChange) =>
    after_us === null ? (
      MISSING
    ) : (
      <span title={before_us === null ? undefined : `Was ${formatTime(before_us)}`}>
        {formatTime(after_us)}{" "}
        {change_us !== null && <JudgedChange change={change_us} unit="us" {...{ significant }} />}
      </span>
    );
  const value = (route: RouteChange) => route[key].change_us;
  return { key, title, needsPx, widthPx: 164, isNumber: true, value, cell };
}

function Presence({ before, after }: RouteChange): VNode | null {
  return before > 0 && after > 0 ? null : <Badge>Only {before > 0 ? "before" : "after"}</Badge>;
}

interface Props {
  routes: readonly RouteChange[];
  /** The same comparison, of one route. */
  hrefOf(route: string): string;
}

/** In the server's order, with significant regressions first. */
export function RouteChanges({ routes, hrefOf }: Props): VNode {
  const columns: Column<RouteChange>[] = [
    {
      key: "route",
      title: "Route",
      value: ({ route }) => route,
      cell: (row) => (
        <span class="with-badges">
          {row.weight > 0 && routes.length > 1 ? (
            <a class="row-link cut" href={hrefOf(row.route)}>
              {row.route}
            </a>
          ) : (
            <span class="cut">{row.route}</span>
          )}
          <Presence {...row} />
          {row.estimated && <Badge title="From a sample of the requests">Estimate</Badge>}
        </span>
      ),
    },
    {
      key: "requests",
      title: "Requests",
      widthPx: 140,
      needsPx: 1100,
      isNumber: true,
      value: ({ after }) => after,
      cell: ({ before, after }) => `${formatCount(before)} → ${formatCount(after)}`,
    },
    figure("mean", "Mean"),
    figure("p50", "p50", 560),
    figure("p95", "p95", 720),
    {
      key: "cause",
      title: "Explained by",
      needsPx: 940,
      cell: ({ causes: [cause] }) => cause && <CauseName cause={cause} />,
    },
  ];
  return (
    <Table label="Changed routes" rows={routes} columns={columns} order={["route-sort", ""]} />
  );
}
