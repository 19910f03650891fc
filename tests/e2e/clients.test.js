// The spans of clients other than SQL's drivers, curl and phpredis. A visitor's word comes as an
// argument, so that no script spells it.

import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { after, test } from "node:test";
import {
  accepts,
  frameworksPath,
  php,
  Scope,
  start,
  startCgi,
  startCollector,
  startNginx,
  startRedis,
  tempDir,
  until,
  which,
} from "../support/index.js";
import { counts, find, spanRecorder } from "../support/spans.js";

const shared = new Scope();
after(() => shared.close());
const collector = await startCollector(shared);
const { spansOf, record, checkModes } = spanRecorder(collector);

const SLOW_SITE = `
  location / { return 200 "ok"; }
  location /missing { return 404; }
  location /moved { return 302 /; }
  location /slow-headers { echo_sleep 0.025; echo ok; }
  location /slow-body { echo start; echo_flush; echo_sleep 0.025; echo end; }`;

test("HTTP over streams, and SoapClient", async (t) => {
  const { host } = new URL((await startNginx(t, { locations: SLOW_SITE })).url);
  const source = `
    $site = 'http://SECRET:SECRET@${host}';
    for ($id = 0; $id < 5; $id++) file_get_contents("$site/users/$argv[1]$id?key=SECRET");
    file_get_contents("$site/slow-body");
    fclose(fopen("$site/slow-headers", 'r'));
    $post = stream_context_create(['http' => ['method' => 'POST', 'content' => 'SECRET',
        'header' => 'Content-Type: text/plain']]);
    file("$site/users", context: $post);
    get_headers("$site/moved");
    @file_get_contents("$site/missing");
    stream_wrapper_unregister('http');
    stream_wrapper_restore('http');
    @simplexml_load_file("$site/feed.xml");
    try {
        (new SoapClient(null, ['location' => "$site/soap", 'uri' => 'SECRET']))->{$argv[1]}();
    } catch (SoapFault) {}`;
  await checkModes(t, source, {
    kind: "http",
    args: ["secret-maria"],
    extensions: ["soap"],
    slow: [`GET ${host}/slow-body`, `GET ${host}/slow-headers`],
    repeats: { [`GET ${host}/users/{id}`]: 5 },
    expected: {
      [`GET ${host}/users/{id}`]: 5,
      [`GET ${host}/slow-body`]: 1,
      [`GET ${host}/slow-headers`]: 1,
      [`POST ${host}/users`]: 1,
      [`GET ${host}/moved`]: 1,
      [`GET ${host}/missing`]: 1,
      [`GET ${host}/feed.xml`]: 1,
      [`POST ${host}/soap`]: 1,
    },
  });
});

test("an http:// stream acts as it does without us", async (t) => {
  const { url } = await startNginx(t, { locations: SLOW_SITE });
  const source = `<?php
    echo file_get_contents('${url}/moved'), $http_response_header[0], "\\n";
    file_get_contents('${url}/missing');
    $stream = fopen('${url}/slow-body', 'r');
    echo stream_get_meta_data($stream)['wrapper_type'], json_encode([fstat($stream), stream_get_wrappers()]);
    include '${url}/';`;
  const script = join(tempDir({ "app.php": source }), "app.php");
  const ours = await php(script, { ini: { "profiler.collector": collector.address } });
  assert.match(ours.stdout, /404 Not Found/);
  assert.equal(ours.stdout, (await php(script, { profiler: false })).stdout);
});

test("Predis", async (t) => {
  const { socket } = await startRedis(t);
  const source = String.raw`
    error_reporting(E_ALL & ~E_DEPRECATED);
    require 'Predis/autoload.php';
    $redis = new Predis\Client("unix:$argv[1]");
    $redis->set('SECRET', str_repeat("*1\r\n\$6\r\nSECRET\r\n", 50000));
    for ($i = 0; $i < 5; $i++) $redis->get('SECRET');
    $redis->pipeline(function ($pipe) { for ($i = 0; $i < 7; $i++) $pipe->hset('h', "SECRET$i", 31337); });
    $redis->transaction(function ($all) { for ($i = 0; $i < 6; $i++) $all->incr('n'); });
    $redis->executeRaw([$argv[2], 'SECRET']);
    $redis->blpop('SECRET list', 0.02);`;
  await checkModes(t, source, {
    kind: "redis",
    args: [socket, "maria"],
    ini: { include_path: await frameworksPath() },
    slow: "BLPOP",
    repeats: { GET: 5 },
    connections: { "CONNECT redis": 1 },
    expected: { SET: 1, GET: 5, HSET: 7, MULTI: 1, INCR: 6, EXEC: 1, RAWCOMMAND: 1, BLPOP: 1 },
  });
});

test("Memcached", async (t) => {
  const socket = join(tempDir(), "memcached.sock");
  const server = start(t, which("memcached"), ["--unix-socket", socket, "--user", "root"]);
  await server.ready(() => accepts(socket));
  const source = `
    class Cache extends Memcached {}
    $cache = new Cache();
    $cache->addServer($argv[1], 0);
    $cache->set('SECRET', 31337);
    for ($i = 0; $i < 5; $i++) $cache->get('SECRET') === 31337 || print('Warning');
    for ($i = 0; $i < 5; $i++) $cache->getMulti(['SECRET']);
    $cache->incrementByKey('SECRET', 'SECRET');
    $cache->getResultCode();`;
  await checkModes(t, source, {
    kind: "memcached",
    args: [socket],
    extensions: ["igbinary", "msgpack", "memcached"],
    repeats: { get: 5 },
    expected: { set: 1, get: 5, getMulti: 5, increment: 1 },
  });
});

test("a connection has the application's host, and no user or password", async (t) => {
  const refuser = createServer((socket) => socket.destroy()).listen(0, "127.0.0.1");
  t.after(() => refuser.close());
  await once(refuser, "listening");
  const { port } = refuser.address();
  const source = `<?php
    $try = function (Closure $connect) { try { @$connect(); } catch (Exception) {} };
    $try(fn () => new PDO('mysql:port=${port};host=127.0.0.1;dbname=SECRET', 'SECRET', 'SECRET'));
    $try(fn () => mysqli_real_connect(mysqli_init(), "p:$argv[1]", 'SECRET', port: ${port}));
    $try(fn () => new mysqli(null, 'root', 'SECRET', socket: __DIR__ . '/SECRET'));
    $try(fn () => pg_connect('postgresql://SECRET:SECRET@127.0.0.1:${port}/SECRET'));
    $try(fn () => pg_connect("password=SECRET host='127.0.0.1' port=${port}"));
    $try(fn () => new PDO("$argv[2]:"));
    new mysqli();`;
  assert.deepEqual(counts(await record(source, { args: ["127.1", "secret"] })), {
    "CONNECT mysql 127.0.0.1": 1,
    "CONNECT mysql {host}": 1,
    "CONNECT mysql": 1,
    "CONNECT pgsql 127.0.0.1": 2,
    "CONNECT pdo": 1,
  });
});

test("a command is its program's name alone", (t) => {
  const source = `
    for ($i = 0; $i < 5; $i++) exec('/bin/echo SECRET');
    shell_exec("cd '/' && KEY='a SECRET' exec 'sleep' 0.02 # SECRET");
    system('true SECRET');
    passthru("$argv[1] 2>/dev/null");
    exec(escapeshellarg(PHP_BINARY) . ' -n -v');
    pclose(popen('sh -c "sleep 0.02" SECRET', 'r'));
    $first = proc_open(['timeout', '0.02', 'sleep', '9'], [], $pipes);
    $second = proc_open('dpkg-query --version >/dev/null', [], $pipes);
    proc_close($second);
    proc_close($first);`;
  return checkModes(t, source, {
    kind: "command",
    args: ["./maria"],
    slow: ["sleep", "sh", "timeout"],
    repeats: {},
    expected: {
      echo: 5,
      sleep: 1,
      true: 1,
      "{program}": 1,
      php: 1,
      sh: 1,
      timeout: 1,
      "dpkg-query": 1,
    },
  });
});

test("mail()", (t) =>
  checkModes(t, "mail('SECRET@example.org', 'SECRET', 'SECRET'); mb_send_mail('SECRET', '', '');", {
    kind: "mail",
    ini: { sendmail_path: "cat >/dev/null; sleep 0.02" },
    slow: "mail",
    expected: { mail: 2 },
  }));

test("the wait for a session's lock", async (t) => {
  const folder = tempDir({
    "hold.php": `<?php session_start(); touch('held');
      while (!file_exists('waiting')) usleep(1000);
      usleep(300000);`,
    "wait.php": "<?php touch('waiting'); session_start();",
  });
  const ini = { "session.save_path": folder };
  const own = { "profiler.collector": collector.address, "profiler.app": "sessions" };
  const [holder, waiter] = await Promise.all([
    startCgi(t, { ini }),
    startCgi(t, { ini: { ...ini, ...own } }),
  ]);
  const headers = { cookie: "PHPSESSID=SECRET" };
  const holding = holder.request(join(folder, "hold.php"), { headers });
  await until(() => existsSync(join(folder, "held")));
  await Promise.all([holding, waiter.request(join(folder, "wait.php"), { headers })]);
  const span = find(await spansOf({ app: "sessions" }), "session_start");
  assert.equal(span.kind, "session");
  assert.ok(span.total_us > 100_000, JSON.stringify(span));
});
