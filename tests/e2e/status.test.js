// A request's status is the one that its client got, from each kind of server.

import assert from "node:assert/strict";
import { chmodSync } from "node:fs";
import { dirname } from "node:path";
import { test } from "node:test";
import { startApache } from "../support/apache.js";
import {
  accepts,
  freePort,
  phpArgs,
  phpBuild,
  start,
  startCollector,
  startFpm,
  startNginx,
  tempDir,
} from "../support/index.js";

const CASES = {
  code: "http_response_code(503);",
  line: "header('HTTP/1.1 503 Service Unavailable');",
  header: "header('Status: 503 Service Unavailable');",
  missing: "header('status: 404');",
  "line then code": "header('HTTP/1.1 200 OK'); @http_response_code(500);",
  "error line then code": "header('HTTP/1.1 503 No'); @http_response_code(200);",
  "code and header": "http_response_code(500); header('Status: 202 Accepted');",
  "line and header": "header('HTTP/1.1 500 No'); header('Status: 202 Accepted');",
  "code after output": "echo 'sent'; flush(); @http_response_code(500);",
  location: "header('Location: /elsewhere');",
  "location then code": "header('Location: /elsewhere'); http_response_code(200);",
  handled: "set_exception_handler(fn () => print('sorry')); throw new Exception();",
};

const PAGE = `<?php profiler_label('case', $_GET['case']);
  switch ($_GET['case']) {
    ${Object.entries(CASES)
      .map(([name, code]) => `case '${name}': ${code} break;`)
      .join("\n")}
  }`;

const SERVERS = {
  "nginx and FPM": async (t, root, ini) => startNginx(t, { root, fpm: await startFpm(t, { ini }) }),
  Apache: (t, root, ini) => startApache(t, root, { ini }),
  "PHP's own server": async (t, root, ini) => {
    const port = await freePort();
    const args = [...phpArgs({ ini }), "-q", "-S", `127.0.0.1:${port}`, "-t", root];
    await start(t, phpBuild().cli, args).ready(() => accepts(port));
    return { url: `http://127.0.0.1:${port}` };
  },
};

for (const [name, startServer] of Object.entries(SERVERS)) {
  test(name, async (t) => {
    const root = tempDir({ "index.php": PAGE });
    const collector = await startCollector(t);
    // Started by root, Apache serves as another user.
    for (const folder of [dirname(root), root, dirname(collector.socket)]) chmodSync(folder, 0o711);
    chmodSync(collector.socket, 0o666);
    const { url } = await startServer(t, root, { "profiler.collector": collector.address });

    const got = {};
    for (const key of Object.keys(CASES)) {
      const response = await fetch(`${url}/index.php?case=${key}`, { redirect: "manual" });
      await response.arrayBuffer();
      got[key] = [response.status, response.status >= 500];
    }
    const profiles = await collector.profiles(Object.keys(CASES).length);
    const kept = profiles.map(({ labels, status, failed }) => [labels.case, [status, failed]]);
    assert.deepEqual(Object.fromEntries(kept), got);
  });
}
