// Talks to the server. Every address is relative, so the page works behind a path prefix.

import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import type { Role } from "../../lib/fleet-answers";
import { type Term, toQuery } from "../../lib/selection";
import { Cell, useCell } from "./cell";

/** What this browser's token may do: `null` if it has none, `undefined` until that is known. */
export const role = new Cell<Role | undefined>(undefined);
/** Who is signed in, and the one app that they may see. */
export const caller = new Cell<{ name?: string; app?: string }>({});
/** Lets a plain link download an export. A proxy that adds a token needs none. */
export const downloadKey = new Cell<string | undefined>(undefined);
/** Where localStorage has the half of the sign-in that is not in the cookie. */
export const KEY_ITEM = `fleetprof.key.${new URL(".", location.href).pathname}`;
const generation = new Cell(0);

/** Makes every view ask again. */
export function refresh(): void {
  generation.set(generation.get() + 1);
}

/** Terms with no value are left out. */
export function apiUrl(
  route: string,
  terms: readonly Term[] = [],
  options: Readonly<Record<string, string | number | undefined>> = {},
): string {
  const given = Object.entries(options).filter(([, value]) => value !== undefined);
  const query = toQuery([...terms, ...given.map(([key, value]): Term => [key, `${value}`])]);
  return `api/${route}${query && `?${query}`}`;
}

/** Rejects with an error whose message is fit to show. */
export async function ask<Answer>(url: string, init?: RequestInit): Promise<Answer> {
  const headers = {
    "X-Fleetprof-Key": localStorage.getItem(KEY_ITEM) ?? "",
    ...init?.headers,
  };
  const response = await fetch(url, { ...init, headers }).catch(() => {
    throw new Error("The collector did not answer. Is fleetprof serve still running?");
  });
  if (response.ok) {
    return response.json();
  }
  if (response.status === 401) {
    role.set(null);
  }
  // A proxy's error page is not JSON.
  const body = await response.json().catch(() => ({}));
  throw new Error(body.error ?? `The server answered with status ${response.status}.`);
}

export interface Loading<Answer> {
  /** While the next answer loads, this is still the last one. */
  readonly answer: Answer | undefined;
  readonly error: string | undefined;
  readonly isLoading: boolean;
}

interface Result<Answer> {
  readonly url?: string;
  readonly generation?: number;
  readonly answer?: Answer;
  readonly error?: string;
}

/** With no `url`, asks nothing. With `everyMs`, asks again that long after each answer. */
export function useApi<Answer>(url: string | undefined, everyMs?: number): Loading<Answer> {
  const current = useCell(generation);
  const [result, setResult] = useState<Result<Answer>>({});
  const [round, setRound] = useState(0);

  useLayoutEffect(() => {
    if (url === undefined) {
      return;
    }
    const abort = new AbortController();
    const finish = (outcome: Result<Answer>) => {
      if (!abort.signal.aborted) {
        setResult({ url, generation: current, ...outcome });
      }
    };
    ask<Answer>(url, { signal: abort.signal }).then(
      (answer) => finish({ answer }),
      (error: Error) => finish({ error: error.message }),
    );
    return () => abort.abort();
  }, [url, current, round]);

  useEffect(() => {
    const timer = everyMs && setTimeout(() => setRound((last) => last + 1), everyMs);
    return () => clearTimeout(timer);
  }, [result, everyMs]);

  if (url === undefined) {
    return { answer: undefined, error: undefined, isLoading: false };
  }
  const isLoading = result.url !== url || result.generation !== current;
  return { answer: result.answer, error: isLoading ? undefined : result.error, isLoading };
}
