// Routes by the time that they take in all, with their change against the period before.

import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { Estimable, RouteRow, RoutesAnswer } from "../../lib/fleet-answers";
import { formatRatio, type Unit } from "../../lib/format";
import { compareHref, routeHref, routeName, withRoute } from "../../lib/links";
import type { Place } from "../../lib/place";
import { filterRows } from "../../lib/search";
import type { Selection } from "../../lib/selection";
import { periodBefore } from "../../lib/time-range";
import { ComparePeriods, CompareReleases } from "../compare/shortcuts";
import { Amount, changeClass, MISSING } from "../parts/cells";
import { Search } from "../parts/controls";
import { Estimated } from "../parts/estimated";
import { Card, Empty, Loaded } from "../parts/layout";
import { type Column, Table } from "../parts/table";
import { apiUrl, useApi } from "../state/api";

/** A mean that moved by less than this is shown, but not coloured. */
const NOTABLE_CHANGE = 0.05;

/** A column is this much wider if it has margins. */
const MARGIN_PX = 72;

type Figure = Exclude<keyof RouteRow, "route" | "first_seen" | "last_seen" | "margins">;

function marginOf({ margins }: RouteRow, key: Figure): number | null | undefined {
  return margins && (key in margins ? margins[key as Estimable] : null);
}

function figure(key: Figure, title: string, unit: Unit, needsPx: number): Column<RouteRow> {
  const cell = (row: RouteRow) => {
    const value = row[key];
    return value === null ? (
      MISSING
    ) : (
      <span class={key === "errors" ? changeClass(value) : undefined}>
        <Estimated value={value} unit={unit} margin={marginOf(row, key)} />
      </span>
    );
  };
  const widthPx = unit === "bytes" ? 124 : 92;
  return { key, title, needsPx, widthPx, isNumber: true, value: (row) => row[key], cell };
}

function withRoomForMargins(column: Column<RouteRow> | false): Column<RouteRow> | false {
  return column !== false && column.widthPx && column.key !== "total_us"
    ? { ...column, widthPx: column.widthPx + MARGIN_PX, needsPx: 1.4 * (column.needsPx ?? 0) }
    : column;
}

/** Whether some script worked on after it had responded, as fastcgi_finish_request() allows. */
function outlastsResponse({ mean_us, mean_wall_us }: RouteRow): boolean {
  return mean_us !== null && mean_wall_us !== null && mean_wall_us > 1.05 * mean_us;
}

function changeColumn(now: Selection, then: Selection, old: RoutesAnswer): Column<RouteRow> {
  const olds = new Map(old.routes.map((row) => [row.route, row]));
  const growth = ({ route, mean_us }: RouteRow) => {
    const before = olds.get(route)?.mean_us;
    return before && mean_us !== null ? mean_us / before - 1 : null;
  };
  const cell = (row: RouteRow) => {
    const change = growth(row);
    const before = olds.get(row.route);
    const marginUs = Math.hypot(row.margins?.mean_us ?? 0, before?.margins?.mean_us ?? 0);
    const least = Math.max(NOTABLE_CHANGE, marginUs / (before?.mean_us || 1));
    const side = (selection: Selection) => withRoute(selection, row.route);
    return change === null ? (
      MISSING
    ) : (
      <a
        class={changeClass(change, Math.abs(change) < least)}
        href={compareHref(side(then), side(now))}
        title="Mean latency against the period before. Click to see what changed."
      >
        {marginUs > 0 && "≈"}
        {formatRatio(1, 1 + change)}
      </a>
    );
  };
  return {
    key: "change",
    title: "Change",
    widthPx: 88,
    needsPx: 680,
    isNumber: true,
    value: growth,
    cell,
  };
}

export function RoutesTable({ place }: { place: Place }): VNode {
  const { selection, options } = place;
  const loading = useApi<RoutesAnswer>(apiUrl("routes", selection));
  const then = periodBefore(selection, Date.now() / 1000);
  const old = useApi<RoutesAnswer>(then && apiUrl("routes", then)).answer;
  const routes = loading.answer?.routes ?? [];
  // Copied for each `old`, which the order by change depends on.
  const rows = useMemo(
    () => [...filterRows(routes, options.routes, ({ route }) => ({ name: route }))],
    [routes, old, options.routes],
  );

  const wholeUs = routes.reduce((sum, row) => sum + (row.total_us ?? 0), 0);
  const columns: (Column<RouteRow> | false)[] = [
    {
      key: "route",
      title: "Route",
      value: (row) => row.route,
      cell: ({ route }) => (
        <a class="row-link" href={routeHref(selection, route)} title={route}>
          {routeName(route)}
        </a>
      ),
    },
    {
      ...figure("total_us", "Total time", "us", 560),
      widthPx: 156,
      title: loading.answer?.estimate ? "≈ Total time" : "Total time",
      cell: (row) => <Amount value={row.total_us ?? 0} whole={wholeUs} unit="us" />,
    },
    figure("mean_us", "Mean", "us", 1100),
    routes.some(outlastsResponse) && figure("mean_wall_us", "Mean wall", "us", 1100),
    then !== undefined && old?.empty === false && changeColumn(selection, then, old),
    figure("requests", "Requests", "count", 0),
    figure("errors", "Errors", "count", 760),
    figure("p50_us", "p50", "us", 1000),
    figure("p95_us", "p95", "us", 280),
    figure("p99_us", "p99", "us", 1200),
    figure("mean_peak_bytes", "Peak memory", "bytes", 1320),
    figure("mean_retained_bytes", "Memory kept", "bytes", 900),
  ];
  const actions = (
    <>
      <Search label="Search routes" option="routes" />
      {old?.empty === false && <ComparePeriods selection={selection} />}
      <CompareReleases selection={selection} />
    </>
  );
  return (
    <Card title="Routes" actions={actions}>
      <Loaded from={loading}>
        {(answer) =>
          answer.unanswerable ? (
            <Empty answer={answer} />
          ) : (
            <Table
              label="Routes"
              rows={rows}
              columns={answer.estimate ? columns.map(withRoomForMargins) : columns}
              order={["route-sort", "-total_us"]}
            />
          )
        }
      </Loaded>
    </Card>
  );
}
