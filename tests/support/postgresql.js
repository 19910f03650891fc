// A private PostgreSQL on a UNIX socket. The user "test" logs in with no password.

import { chmodSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { run, start } from "./process.js";

const VERSIONS = "/usr/lib/postgresql";

/** A process with `dsn`, which suits pg_connect() and, after "pgsql:", PDO. */
export async function startPostgresql(scope) {
  const bin = join(VERSIONS, String(Math.max(...readdirSync(VERSIONS).map(Number))), "bin");
  // It refuses to run as root, and no other user can reach into tempDir().
  const user =
    process.getuid() === 0 ? ["--reuid=postgres", "--regid=postgres", "--clear-groups"] : [];
  const folder = mkdtempSync(join(tmpdir(), "fp-postgresql-"));
  process.on("exit", () => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));
  chmodSync(folder, user.length > 0 ? 0o1733 : 0o700);
  const data = join(folder, "data");
  const command = (name, ...args) => ["setpriv", [...user, "--", join(bin, name), ...args]];

  await run(
    ...command("initdb", "-D", data, "-U", "test", "-A", "trust", "--no-locale", "--no-sync"),
    { cwd: "/" },
  );
  const child = start(scope, ...command("postgres", "-D", data, "-k", folder, "-h", "", "-F"), {
    cwd: "/",
  });
  await child.ready(() => run(join(bin, "pg_isready"), ["-h", folder, "-p", "5432"]));
  return Object.assign(child, { dsn: `host=${folder} port=5432 user=test dbname=postgres` });
}
