// A stand-in for a chat's incoming webhook.

import assert from "node:assert/strict";
import { startHandler } from "./clickhouse.js";

export const SECRET_PATH = "/services/T0/B0/s3cret/?key=s3cret";

/** A webhook whose `answer(message)` gives the status. `taken` has the messages that got a 200. */
export async function startHook(scope, answer = () => 200) {
  const hook = { taken: [], routes: () => hook.taken.map(({ finding }) => finding.route) };
  const origin = await startHandler(scope, async (request, body) => {
    assert.deepEqual(
      [request.method, request.url, request.headers["content-type"]],
      ["POST", SECRET_PATH, "application/json"],
    );
    const message = JSON.parse(body);
    const status = await answer(message);
    if (status === 200) hook.taken.push(message);
    return { status, body: status === 200 ? "ok" : `Cannot POST ${request.url}` };
  });
  return Object.assign(hook, { url: origin + SECRET_PATH });
}
