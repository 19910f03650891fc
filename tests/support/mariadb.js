// A private MariaDB on a UNIX socket. Any user name logs in, with no password.

import { userInfo } from "node:os";
import { join } from "node:path";
import { tempDir, which } from "./paths.js";
import { run, start } from "./process.js";

/** A process with `socket` and `sql(text)`. It starts with one empty database, `test`. */
export async function startMariadb(scope) {
  const folder = tempDir();
  const socket = join(folder, "mariadb.sock");
  const child = start(scope, which("mariadbd"), [
    "--no-defaults",
    `--user=${userInfo().username}`,
    `--datadir=${tempDir()}`,
    `--tmpdir=${folder}`,
    `--socket=${socket}`,
    "--skip-networking",
    "--skip-grant-tables",
    "--character-set-server=utf8mb4",
    "--innodb-log-file-size=8M",
    "--innodb-flush-log-at-trx-commit=0",
  ]);
  const client = ["--no-defaults", `--socket=${socket}`, "--batch", "--skip-column-names"];
  await child.ready(() => run("mariadb", client, { input: "CREATE DATABASE test" }));
  const sql = async (input) => (await run("mariadb", [...client, "test"], { input })).stdout;
  return Object.assign(child, { socket, sql });
}
