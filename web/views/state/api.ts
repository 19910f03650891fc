// Talks to the server. Every address is relative, so the page works behind a path prefix.

import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import type { Role } from "../../lib/fleet-answers";
import { type Term, toQuery } from "../../lib/selection";
import { Cell, useCell } from "./cell";

/** A poll that has had no answer for this long leaves its figures stale. */
const STALE_MS = 5000;
/** Longer than the collector lets a query wait for its turn. */
const TIMEOUT_MS = 30_000;
const RETRY_MS = 2000;
const NO_ANSWER = "The collector did not answer. Is fleetprof serve still running?";
const NOT_ANSWERING = "The collector is not answering.";

/** The collector is down, restarting or overloaded, so the same question may work later. */
class Unavailable extends Error {}
/** Any other status from 500 up. */
class ServerFault extends Error {}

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
export async function send(url: string, init?: RequestInit): Promise<Response> {
  const headers = {
    "X-Fleetprof-Key": localStorage.getItem(KEY_ITEM) ?? "",
    ...init?.headers,
  };
  const response = await fetch(url, { ...init, headers }).catch(() => {
    throw new Unavailable(NO_ANSWER);
  });
  if (response.ok) {
    return response;
  }
  if (response.status === 401) {
    role.set(null);
  }
  // A proxy's error page is not JSON.
  const body = await response.json().catch(() => ({}));
  const message = body.error ?? `The server answered with status ${response.status}.`;
  if (response.status === 502 || response.status === 503) {
    throw new Unavailable(message);
  }
  throw response.status >= 500 ? new ServerFault(message) : new Error(message);
}

/** Why a question that the viewer can't start without has no answer yet. */
export const outage = new Cell<string | undefined>(undefined);

/** As `ask`, but asks again for as long as the collector is away or failing. */
export async function askPatiently<Answer>(url: string, init?: RequestInit): Promise<Answer> {
  for (;;) {
    const timer = setTimeout(() => outage.set(NOT_ANSWERING), STALE_MS);
    try {
      return await ask<Answer>(url, { ...init, signal: AbortSignal.timeout(TIMEOUT_MS) });
    } catch (error) {
      if (!(error instanceof Unavailable || error instanceof ServerFault)) {
        throw error;
      }
      outage.set(error.message);
    } finally {
      clearTimeout(timer);
    }
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}

/** As `send`, for an answer in JSON. */
export async function ask<Answer>(url: string, init?: RequestInit): Promise<Answer> {
  return (await send(url, init)).json();
}

export interface Loading<Answer> {
  /** While the next answer loads, this is still the last one. */
  readonly answer: Answer | undefined;
  readonly error: string | undefined;
  readonly isLoading: boolean;
  /** Set while a poll brings nothing newer: when the answer came, and why it is still shown. */
  readonly stale?: { readonly sinceMs: number; readonly reason: string };
}

interface Result<Answer> extends Partial<Omit<Loading<Answer>, "isLoading">> {
  readonly url?: string;
  readonly generation?: number;
  readonly answeredMs?: number;
  readonly isUnavailable?: boolean;
}

function staleOf<Answer>(last: Result<Answer>, url: string, reason: string) {
  const sinceMs = last.url === url ? last.answeredMs : undefined;
  return sinceMs === undefined ? undefined : { sinceMs, reason };
}

/**
 * With no `url`, asks nothing. With `everyMs`, asks again that long after each answer. It always
 * asks again while the collector is away.
 */
export function useApi<Answer>(url: string | undefined, everyMs?: number): Loading<Answer> {
  const current = useCell(generation);
  const [result, setResult] = useState<Result<Answer>>({});
  const [overdue, setOverdue] = useState<Result<Answer>["stale"]>(undefined);
  const [round, setRound] = useState(0);

  useLayoutEffect(() => {
    if (url === undefined) {
      return;
    }
    const abort = new AbortController();
    const timers: number[] = [];
    const stop = () => {
      abort.abort();
      timers.forEach(clearTimeout);
      setOverdue(undefined);
    };
    const finish = (outcome: Result<Answer>) => {
      if (!abort.signal.aborted) {
        stop();
        setResult({ ...outcome, url, generation: current });
      }
    };
    const fail = (error: Error) => {
      const isUnavailable = error instanceof Unavailable;
      const stale = everyMs && isUnavailable && staleOf(result, url, error.message);
      finish(stale ? { ...result, stale, isUnavailable } : { error: error.message, isUnavailable });
    };
    if (everyMs) {
      timers.push(
        window.setTimeout(() => setOverdue(staleOf(result, url, NOT_ANSWERING)), STALE_MS),
        window.setTimeout(() => fail(new Unavailable(NO_ANSWER)), TIMEOUT_MS),
      );
    }
    ask<Answer>(url, { signal: abort.signal }).then(
      (answer) => finish({ answer, answeredMs: Date.now() }),
      fail,
    );
    return stop;
  }, [url, current, round]);

  const isLoading = result.url !== url || result.generation !== current;
  useEffect(() => {
    const restMs = !isLoading && (result.isUnavailable ? RETRY_MS : everyMs);
    const timer = restMs ? setTimeout(() => setRound((last) => last + 1), restMs) : undefined;
    return () => clearTimeout(timer);
  }, [result, everyMs, isLoading]);

  if (url === undefined) {
    return { answer: undefined, error: undefined, isLoading: false };
  }
  const stale = (result.url === url ? result.stale : undefined) ?? overdue;
  return { answer: result.answer, error: isLoading ? undefined : result.error, isLoading, stale };
}
