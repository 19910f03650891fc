// Routes by the time that they take in all, with their change against the period before.

import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { RouteRow, RoutesAnswer } from "../../lib/fleet-answers";
import { formatRatio, formatValue, type Unit } from "../../lib/format";
import { compareHref, routeHref, routeName } from "../../lib/links";
import type { Place } from "../../lib/place";
import { filterRows } from "../../lib/search";
import { type Selection, withTerms } from "../../lib/selection";
import { periodBefore } from "../../lib/time-range";
import { ComparePeriods, CompareReleases } from "../compare/shortcuts";
import { Amount, changeClass, MISSING } from "../parts/cells";
import { Search } from "../parts/controls";
import { Card, Loaded } from "../parts/layout";
import { type Column, Table } from "../parts/table";
import { apiUrl, useApi } from "../state/api";

/** A mean that moved by less than this is shown, but not coloured. */
const NOTABLE_CHANGE = 0.05;

type Figure = Exclude<keyof RouteRow, "route" | "first_seen" | "last_seen">;

function figure(key: Figure, title: string, unit: Unit, needsPx: number): Column<RouteRow> {
  const cell = ({ [key]: value }: RouteRow) => {
    const look = key === "errors" ? changeClass(value ?? 0) : undefined;
    return value === null ? MISSING : <span class={look}>{formatValue(value, unit)}</span>;
  };
  const widthPx = unit === "bytes" ? 124 : 92;
  return { key, title, needsPx, widthPx, isNumber: true, value: (row) => row[key], cell };
}

function changeColumn(now: Selection, then: Selection, old: RoutesAnswer): Column<RouteRow> {
  const means = new Map(old.routes.map((row) => [row.route, row.mean_us]));
  const growth = ({ route, mean_us }: RouteRow) => {
    const before = means.get(route);
    return before && mean_us !== null ? mean_us / before - 1 : null;
  };
  const cell = (row: RouteRow) => {
    const change = growth(row);
    const side = (selection: Selection) => withTerms(selection, { route: row.route });
    return change === null ? (
      MISSING
    ) : (
      <a
        class={changeClass(change, Math.abs(change) < NOTABLE_CHANGE)}
        href={compareHref(side(then), side(now))}
        title="Mean latency against the period before. Click to see what changed."
      >
        {formatRatio(1, 1 + change)}
      </a>
    );
  };
  return {
    key: "change",
    title: "Change",
    widthPx: 88,
    needsPx: 480,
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
      ...figure("total_us", "Total time", "us", 0),
      widthPx: 156,
      cell: (row) => <Amount value={row.total_us ?? 0} whole={wholeUs} unit="us" />,
    },
    figure("mean_us", "Mean", "us", 1100),
    then !== undefined && old?.empty === false && changeColumn(selection, then, old),
    figure("requests", "Requests", "count", 580),
    figure("errors", "Errors", "count", 760),
    figure("p50_us", "p50", "us", 1000),
    figure("p95_us", "p95", "us", 680),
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
        {() => (
          <Table label="Routes" rows={rows} columns={columns} order={["route-sort", "-total_us"]} />
        )}
      </Loaded>
    </Card>
  );
}
