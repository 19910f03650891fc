// The one or two requests that are ticked for comparing. The URL has their ids.

import type { VNode } from "preact";
import type { KeptRequest, ProfilesAnswer } from "../../lib/fleet-answers";
import { formatMoment } from "../../lib/format";
import { compareHref, routeName } from "../../lib/links";
import { Chip } from "../parts/controls";
import { Icon } from "../parts/icon";
import { apiUrl, useApi } from "../state/api";
import { useCell } from "../state/cell";
import { currentPlace, setOptions } from "../state/navigation";

interface Ticks {
  /** In the order that they were ticked, without those that are no longer kept. */
  readonly ticked: readonly KeptRequest[];
  has(request: KeptRequest): boolean;
  /** A trace and a sample measure different things. */
  allows(request: KeptRequest): boolean;
  /** A third tick replaces the first. */
  toggle(request: KeptRequest): void;
}

/** Asks for it only if it is none of `rows`. */
function useRequest(id: string | undefined, rows: readonly KeptRequest[]): KeptRequest | undefined {
  const isIt = (request: KeptRequest) => request.id === id;
  const listed = rows.find(isIt);
  const url = id && !listed ? apiUrl("profiles", [["id", id]]) : undefined;
  return useApi<ProfilesAnswer>(url).answer?.profiles.find(isIt) ?? listed;
}

export function useTicks(rows: readonly KeptRequest[]): Ticks {
  const [first, second] = useCell(currentPlace).options.ticked?.split(",") ?? [];
  const ticked = [useRequest(first, rows), useRequest(second, rows)].filter((found) => !!found);
  const has = ({ id }: KeptRequest) => ticked.some((request) => request.id === id);
  return {
    ticked,
    has,
    allows: (request) => has(request) || (ticked.at(-1) ?? request).kind === request.kind,
    toggle(request) {
      const others = ticked.filter(({ id }) => id !== request.id);
      const next = has(request) ? others : [...others, request].slice(-2);
      setOptions({ ticked: next.map(({ id }) => id).join(",") }, "replace");
    },
  };
}

function NextStep({ ticked: [before, after] }: Pick<Ticks, "ticked">): VNode {
  if (!after) {
    return (
      <span class="hint">{before ? "Tick one more to compare" : "Tick two to compare them"}</span>
    );
  }
  return before.kind === after.kind ? (
    <a class="button primary" href={compareHref([["id", before.id]], [["id", after.id]])}>
      <Icon name="compare" />
      Compare the two
    </a>
  ) : (
    <span class="hint">Only requests of one kind can be compared</span>
  );
}

/** A tick whose row is in another list is shown as a chip. */
export function CompareTicked({ rows }: { rows: readonly KeptRequest[] }): VNode {
  const { ticked, toggle } = useTicks(rows);
  const unlisted = ticked.filter(({ id }) => !rows.some((row) => row.id === id));
  return (
    <>
      {unlisted.map((request) => (
        <Chip
          key={request.id}
          text={`${routeName(request.route)} of ${formatMoment(Date.parse(request.time))}`}
          onRemove={() => toggle(request)}
        />
      ))}
      <NextStep ticked={ticked} />
    </>
  );
}
