import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { submitted } from "../parts/controls";
import { signIn } from "../state/session";

export function SignIn(): VNode {
  const [problem, setProblem] = useState("");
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
