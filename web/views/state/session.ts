// Signing in and out. A sign-in is a cookie and a key, which all tabs share through localStorage.

import type { Role } from "../../lib/fleet-answers";
import { ask, askPatiently, caller, downloadKey, KEY_ITEM, role } from "./api";
import { dismissError, tellError } from "./toast";

interface Session {
  readonly role: Role;
  readonly token?: string;
  readonly user?: string | null;
  readonly app?: string | null;
  readonly key?: string;
  readonly download_key?: string;
}

function adopt(session: Session): void {
  if (session.key !== undefined) {
    localStorage.setItem(KEY_ITEM, session.key);
  }
  downloadKey.set(session.download_key);
  caller.set({ name: session.user ?? session.token, app: session.app ?? undefined });
  role.set(session.role);
}

/** Takes the key that a sign-in link leaves in the address, and follows the other tabs. */
export function resumeSession(): void {
  const check = () => askPatiently<Session>("session").then(adopt, tellError);
  const query = new URLSearchParams(location.search);
  const key = query.get("key");
  // The collector takes a right token out of the address.
  if (query.has("token")) {
    tellError(new Error("The token in that link is wrong, has expired or can only send data."));
  }
  history.replaceState(history.state, "", location.pathname + location.hash);
  addEventListener("storage", (event) => event.key === KEY_ITEM && check());
  if (key === null) {
    check();
    return;
  }
  // The key in a stale or copied address must not replace one that works.
  askPatiently<Session>("session", { headers: { "X-Fleetprof-Key": key } }).then(
    (session) => (session.role === null ? check() : adopt(session)),
    check,
  );
}

/** Rejects with an error whose message is fit to show. */
export async function signIn(token: string): Promise<void> {
  const odd = /[^ -~]/u.exec(token)?.[0];
  if (odd !== undefined) {
    throw new Error(`That token has the character ${odd} in it. Copy it again as plain text.`);
  }
  const headers = { Authorization: `Bearer ${token}` };
  const session = await ask<Session>("session", { method: "POST", headers });
  if (session.key === undefined) {
    throw new Error(session.role ? "That token can only send data." : "That token is wrong.");
  }
  dismissError();
  adopt(session);
}

/** This browser forgets its key even if the collector can't record the sign-out. */
export async function signOut(): Promise<void> {
  await ask("session", { method: "DELETE" }).catch(tellError);
  localStorage.removeItem(KEY_ITEM);
  adopt({ role: null });
}
