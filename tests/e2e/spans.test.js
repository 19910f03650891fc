// Spans against real servers. Every literal holds the word SECRET, which must never be sent.

import assert from "node:assert/strict";
import { join } from "node:path";
import { after, test } from "node:test";
import {
  php,
  Scope,
  startCgi,
  startCollector,
  startMariadb,
  startNginx,
  startPostgresql,
  startRedis,
  startWordpress,
  tempDir,
  until,
  workload,
} from "../support/index.js";
import { counts, find, flagged, MODES, spanRecorder } from "../support/spans.js";

const shared = new Scope();
after(() => shared.close());
const collector = await startCollector(shared);
const { spansOf, record, checkModes } = spanRecorder(collector);

test("mysqli and PDO on MariaDB", async (t) => {
  const { socket } = await startMariadb(t);
  const source = String.raw`
    class Connection extends mysqli {}
    $db = new Connection(null, 'user', '', 'test', 0, $argv[1]);
    $db->query('CREATE TEMPORARY TABLE t (id INT, name TEXT)');
    $db->begin_transaction();
    foreach (["SECRET's", 'a "SECRET" \\', "SECRET' OR 'SECRET"] as $name) {
        $name = $db->real_escape_string($name);
        mysqli_query($db, "INSERT INTO t VALUES (31337, '$name'), (2, \"SECRET\") # SECRET");
    }
    mysqli_commit($db);
    $one = $db->prepare('SELECT 1 FROM t WHERE name = ? AND id > 31337');
    $two = new mysqli_stmt($db, 'DELETE FROM t WHERE id IN (?, ?)');
    $three = mysqli_stmt_init($db);
    mysqli_stmt_prepare($three, 'DO SLEEP(0.02)');
    for ($i = 0; $i < 2; $i++) {
        $one->execute(['SECRET']);
        $one->get_result();
        mysqli_stmt_execute($two, [1, 2]);
    }
    $three->execute();
    $three->prepare("DO 'SECRET', 2");
    $three->execute();
    $db->execute_query(params: ['SECRET'], query: 'DO ?');
    $db->query(...)("DO /* SECRET */ 1");
    try { $db->query("SELECT 'the SECRET's end'"); } catch (mysqli_sql_exception) {}
    try { $db->query([]); } catch (TypeError) {}

    $pdo = new PDO("mysql:unix_socket=$argv[1];dbname=test", 'user');
    $pdo->exec("SET sql_mode = 'NO_BACKSLASH_ESCAPES'");
    $pdo->query('SELECT ' . $pdo->quote('C:\\') . ", 'SECRET'");
    $pdo->prepare('SELECT :a # SECRET')->execute(['a' => 'SECRET']);`;
  await checkModes(t, source, {
    kind: "sql",
    args: [socket],
    slow: "DO SLEEP(?)",
    connections: { "CONNECT mysql": 2 },
    expected: {
      "CREATE TEMPORARY TABLE t (id INT, name TEXT)": 1,
      BEGIN: 1,
      "INSERT INTO t VALUES (?, ?)": 3,
      COMMIT: 1,
      "SELECT ? FROM t WHERE name = ? AND id > ?": 2,
      "DELETE FROM t WHERE id IN (?)": 2,
      "DO SLEEP(?)": 1,
      "DO ?, ?": 1,
      "DO ?": 2,
      "SELECT ?…": 1,
      "SET sql_mode = ?": 1,
      "SELECT ?, ?": 1,
      "SELECT ?": 1,
    },
  });
});

test("pgsql and PDO on PostgreSQL", async (t) => {
  const { dsn } = await startPostgresql(t);
  const source = String.raw`
    $other = pg_connect($argv[1], PGSQL_CONNECT_FORCE_NEW);
    $db = pg_connect($argv[1], PGSQL_CONNECT_FORCE_NEW);
    pg_query($db, 'CREATE TABLE IF NOT EXISTS t (id INT, name TEXT)');
    pg_query($db, 'SELECT $a$SECRET$a$, E\'SECRET\\\'s\' /* a /* b */ SECRET */');
    pg_query_params($db, 'SELECT "name" FROM t WHERE id IN ($1, 31337)', [1]);
    @pg_prepare('SECRET', 'SELECT count(*) FROM t WHERE name = $1');
    pg_prepare($other, 'SECRET', 'SELECT pg_sleep(0.02)');
    pg_execute($db, 'SECRET', ['SECRET']);
    @pg_execute('SECRET', ['SECRET']);
    pg_execute($other, 'SECRET', []);
    pg_send_query($db, "SELECT 'SECRET'");
    while (pg_get_result($db));
    pg_insert($db, 't', ['name' => 'SECRET']);
    pg_insert($db, 't', ['name' => 'SECRET'], PGSQL_DML_STRING);

    $pdo = new PDO("pgsql:$argv[1]");
    $pdo->beginTransaction();
    $statement = $pdo->prepare('SELECT :name::text AS "Name"');
    for ($i = 0; $i < 3; $i++) $statement->execute(['name' => 'SECRET']);
    $pdo->rollBack();`;
  await checkModes(t, source, {
    kind: "sql",
    args: [dsn],
    slow: "SELECT pg_sleep(?)",
    connections: { "CONNECT pgsql": 3 },
    expected: {
      "CREATE TABLE IF NOT EXISTS t (id INT, name TEXT)": 1,
      "SELECT ?, ?": 1,
      'SELECT "name" FROM t WHERE id IN (?)': 1,
      "SELECT count(*) FROM t WHERE name = ?": 2,
      "SELECT pg_sleep(?)": 1,
      "SELECT ?": 1,
      "INSERT INTO t": 1,
      BEGIN: 1,
      'SELECT ?::text AS "Name"': 3,
      ROLLBACK: 1,
    },
  });
});

test("SQLite3 and PDO on SQLite", (t) => {
  const source = `
    $db = new SQLite3(':memory:');
    $db->exec('CREATE TABLE t (name)');
    $insert = $db->prepare('INSERT INTO t VALUES (:name)');
    for ($i = 0; $i < 3000; $i++) {
        $db->prepare("DELETE FROM t WHERE name = $i")->execute();
        $insert->execute();
    }
    $db->createFunction('nested', fn () => usleep(20000) ?? $db->querySingle("SELECT 'SECRET'"));
    $db->querySingle('SELECT nested()');
    $db->query('SELECT * FROM t WHERE name = "SECRET"');

    class Statement extends PDOStatement {}
    $pdo = method_exists('PDO', 'connect') ? PDO::connect('sqlite::memory:') : new PDO('sqlite::memory:');
    $pdo->setAttribute(PDO::ATTR_STATEMENT_CLASS, [Statement::class]);
    $pdo->exec('CREATE TABLE "u" (id)');
    $pdo->prepare('SELECT * FROM "u" WHERE "id" = ?')->execute([31337]);`;
  return checkModes(t, source, {
    kind: "sql",
    args: ["SECRET"],
    env: { PASSWORD: "SECRET" },
    slow: "SELECT nested()",
    connections: { "CONNECT sqlite": 2 },
    expected: {
      "CREATE TABLE t (name)": 1,
      "DELETE FROM t WHERE name = ?": 3000,
      "INSERT INTO t VALUES (?)": 3000,
      "SELECT ?": 1,
      "SELECT nested()": 1,
      "SELECT * FROM t WHERE name = ?": 1,
      'CREATE TABLE "u" (id)': 1,
      'SELECT * FROM "u" WHERE "id" = ?': 1,
    },
  });
});

test("phpredis", async (t) => {
  const { socket } = await startRedis(t);
  const options = { args: [socket], extensions: ["igbinary", "redis"] };
  const source = `
    $redis = new Redis();
    $redis->connect($argv[1]);
    $redis->setOption(Redis::OPT_PREFIX, 'SECRET');
    $redis->setOption(Redis::OPT_SERIALIZER, Redis::SERIALIZER_PHP);
    $redis->set('SECRET', new ArrayObject(['SECRET']));
    for ($i = 0; $i < 5; $i++) $redis->get('SECRET')[0];
    $redis->pipeline();
    for ($i = 0; $i < 7; $i++) $redis->hSet('SECRET', "SECRET$i", 31337);
    $redis->exec();
    $redis->rawCommand('echo', 'SECRET');
    $redis->rawCommand('GET SECRET');
    $redis->rawCommand('BLPOP', 'SECRET list', '0.02');`;
  await checkModes(t, source, {
    ...options,
    kind: "redis",
    slow: "BLPOP",
    connections: { "CONNECT redis": 1 },
    expected: { SET: 1, GET: 5, HSET: 7, EXEC: 1, ECHO: 1, RAWCOMMAND: 1, BLPOP: 1 },
  });
  const repeated = (await record(`<?php ${source}`, options)).filter((span) => span.n_plus_one);
  assert.deepEqual(counts(repeated), { GET: 5 });
});

test("curl, and its multi handles however they are ended", async (t) => {
  const nginx = await startNginx(t, {
    locations:
      "location / { return 204; } location /slow/ { echo_sleep 0.025; echo_duplicate 0 ''; }",
  });
  const { host } = new URL(nginx.url);
  const source = `
    function handle(string $path, array $options = []) {
        $curl = curl_init("http://SECRET:SECRET@${host}$path");
        curl_setopt_array($curl, $options + [CURLOPT_PROXY => '']);
        return $curl;
    }
    function multi(string ...$paths) {
        $multi = curl_multi_init();
        foreach ($paths as $path) curl_multi_add_handle($multi, handle($path));
        return $multi;
    }
    $curl = handle('/users/31337?key=SECRET#SECRET');
    curl_exec($curl);
    curl_exec($curl);
    curl_exec(handle('/users/SECRET@example.org', [CURLOPT_POSTFIELDS => 'SECRET']));
    curl_exec(handle('?SECRET', [CURLOPT_CUSTOMREQUEST => 'DELETE']));

    multi('/never');
    curl_multi_close(multi('/never'));
    $multi = multi('/slow/1', '/quick/1', '/quick/2');
    do {
        curl_multi_exec($multi, $running);
        while ($done = curl_multi_info_read($multi)) curl_multi_remove_handle($multi, $done['handle']);
    } while ($running && curl_multi_select($multi) >= 0);
    $multi = multi('/unread');
    do curl_multi_exec($multi, $running); while ($running && curl_multi_select($multi) >= 0);`;
  await checkModes(t, source, {
    kind: "http",
    slow: `GET ${host}/slow/{id}`,
    expected: {
      [`GET ${host}/users/{id}`]: 2,
      [`POST ${host}/users/{id}`]: 1,
      [`DELETE ${host}/`]: 1,
      [`GET ${host}/slow/{id}`]: 1,
      [`GET ${host}/quick/{id}`]: 2,
      [`GET ${host}/unread`]: 1,
    },
  });
  await until(() => nginx.accessLog().length === 8 * Object.keys(MODES).length);
});

test("a planted N+1 is flagged, with its first caller outside vendor/", async () => {
  const folder = tempDir({
    "vendor/orm.php": `<?php function find(string $table, int $id) {
      return $GLOBALS['db']->query("SELECT $id AS $table"); }`,
    "app.php": `<?php
      require 'vendor/orm.php';
      $db = new PDO('sqlite::memory:');
      function list_posts() { for ($i = 0; $i < 5; $i++) find('author', $i); }
      function list_tags() { for ($i = 0; $i < 4; $i++) find('tag', $i); }
      function sidebar() { list_tags(); }
      list_posts(); list_tags(); sidebar();`,
  });
  for (const ini of Object.values(MODES)) {
    const spans = await record(join(folder, "app.php"), { ini });
    const seen = spans.map((span) => [span.text, span.count, span.caller, span.n_plus_one]);
    assert.deepEqual(seen.sort(), [
      ["CONNECT sqlite", 1, "{main}", false],
      ["SELECT ? AS author", 5, "list_posts", true],
      ["SELECT ? AS tag", 8, "list_tags", false],
    ]);
  }
});

test("an N+1 is found through recursion, and not in transactions or paging", async () => {
  const source = `<?php
    $db = new PDO('sqlite::memory:');
    $db->exec('CREATE TABLE replies (id INTEGER PRIMARY KEY, parent)');
    for ($id = 1; $id <= 40; $id++) {
        $db->beginTransaction();
        $db->exec("INSERT INTO replies VALUES ($id, $id - 1)");
        $db->exec('COMMIT; BEGIN');
        $db->commit();
    }
    function thread(PDO $db, int $id): void {
        $children = $db->query("SELECT id FROM replies WHERE parent = $id")->fetchAll();
        array_map(fn ($child) => thread($db, $child['id']), $children);
    }
    thread($db, 0);
    $lite = new SQLite3(':memory:');
    $page = $lite->prepare('SELECT 1 AS page LIMIT 4 OFFSET ?');
    $page->bindParam(1, $at, SQLITE3_INTEGER);
    for ($at = 0; $at < 40; $at += 4) {
        $db->query("SELECT * FROM replies LIMIT 4 OFFSET $at");
        $db->prepare('SELECT * FROM replies WHERE id > ? ORDER BY id LIMIT 4')->execute([$at]);
        $page->execute();
    }`;
  for (const ini of Object.values(MODES)) {
    assert.deepEqual(flagged(await record(source, { ini })), {
      "INSERT INTO replies VALUES (?, ? - ?)": 40,
      "SELECT id FROM replies WHERE parent = ?": 40,
    });
  }
});

test("transfers are an N+1 only one after another, and not as pages", async (t) => {
  const { url } = await startNginx(t, { locations: "return 204;" });
  const source = `<?php
    function fetch(string ...$paths) {
        $multi = curl_multi_init();
        foreach ($paths as $path) {
            curl_setopt($curl = curl_init("${url}$path"), CURLOPT_PROXY, '');
            curl_multi_add_handle($multi, $curl);
        }
        do curl_multi_exec($multi, $running); while ($running && curl_multi_select($multi) >= 0);
    }
    fetch(...array_map(fn ($id) => "/together/$id", range(1, 8)));
    for ($id = 1; $id <= 8; $id++) fetch("/serial/$id?page=1");
    for ($id = 1; $id <= 8; $id++) fetch("/list?size=9&page=$id");`;
  assert.deepEqual(flagged(await record(source)), { [`GET ${new URL(url).host}/serial/{id}`]: 8 });
});

test("Eloquent's statements stay readable", async () => {
  const spans = await record(workload("laravel"));
  const text = 'select * from "comments" where "comments"."post_id" in (?)';
  assert.equal(find(spans, text)?.count, 1, JSON.stringify(spans));
});

test("WordPress's queries match its own count", async (t) => {
  const site = await startWordpress(t);
  const folder = tempDir({
    "count.php": `<?php register_shutdown_function(fn () => register_shutdown_function(
      fn () => print("\\n" . $GLOBALS['wpdb']->num_queries)));`,
  });
  for (const [app, traced] of Object.entries({ sampled: 0, traced: 1 })) {
    const cgi = await startCgi(t, {
      ini: {
        "profiler.collector": collector.address,
        "profiler.app": app,
        "profiler.enabled": traced,
        auto_prepend_file: join(folder, "count.php"),
      },
    });
    let queries = 0;
    for (const uri of site.paths) {
      queries += Number((await cgi.request(site.script, { uri })).body.split("\n").at(-1));
    }
    const spans = await spansOf({ app }, site.paths.length);
    // wpdb does not count the statements that set its connection up.
    const counted = spans.filter((span) => !/^CONNECT|^SET NAMES|SESSION.sql_mode/.test(span.text));
    assert.ok(queries > 50);
    assert.equal(
      counted.reduce((sum, span) => sum + span.count, 0),
      queries,
    );
    assert.doesNotMatch(spans.map((span) => span.text).join("\n"), /['"]|words/);
  }
});

test("a statement prepared outside any job is known in each job", async () => {
  const source = `<?php
    profiler_begin('job'); profiler_end();
    $db = new SQLite3(':memory:');
    $statement = $db->prepare("SELECT 'SECRET' AS kept");
    for ($job = 0; $job < 2; $job++) {
        $db->exec('SELECT 1 AS between_jobs');
        profiler_begin('job');
        for ($i = 0; $i < 700; $i++) $held[] = $db->prepare('SELECT 2');
        $statement->execute();
        profiler_end();
    }`;
  assert.deepEqual(counts(await record(source, { requests: 3 })), { "SELECT ? AS kept": 2 });
});

test("more statements than fit still add up", async () => {
  const app = "many";
  await php(
    `<?php $db = new SQLite3(':memory:'); for ($i = 0; $i < 5000; $i++) $db->exec("SELECT 1 AS c_" . intdiv($i, 99) . "_" . $i % 99);`,
    { ini: { "profiler.collector": collector.address, "profiler.app": app } },
  );
  const [{ id }] = await collector.profiles(1, { app });
  const spans = await spansOf({ id });
  assert.equal(spans.length, 4097);
  assert.deepEqual(
    [find(spans, "{overflow}").count, find(spans, "{overflow}").n_plus_one],
    [905, false],
  );
});

test("profiler.spans=0 records none", async () => {
  const source = "<?php (new SQLite3(':memory:'))->exec('SELECT 1');";
  assert.deepEqual(await record(source, { ini: { "profiler.spans": 0 } }), []);
});
