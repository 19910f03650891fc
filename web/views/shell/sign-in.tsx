import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Role } from "../../lib/fleet-answers";
import { submitted } from "../parts/controls";
import { ask, role } from "../state/api";

export function SignIn(): VNode {
  const [problem, setProblem] = useState("");
  const signIn = async (token: string) => {
    const headers = { Authorization: `Bearer ${token}` };
    const session = await ask<{ role: Role }>("session", { method: "POST", headers });
    if (session.role !== "full" && session.role !== "read") {
      throw new Error(session.role ? "That token can only send data." : "That token is wrong.");
    }
    role.set(session.role);
  };
  const onSubmit = submitted(({ token }) =>
    signIn(token.trim()).catch((error: Error) => setProblem(error.message)),
  );
  return (
    <main class="sign-in">
      <form class="card fields" onSubmit={onSubmit}>
        <img src="icon.svg" alt="" width={36} height={36} />
        <h1>Sign in to fleetprof</h1>
        <p class="muted">
          Open the link that <code>fleetprof serve</code> printed, or paste its token here.
        </p>
        <label>
          Token
          <input name="token" type="password" autocomplete="current-password" required autofocus />
        </label>
        <p class="worse" role="alert">
          {problem}
        </p>
        <button type="submit" class="primary">
          Sign in
        </button>
      </form>
    </main>
  );
}
