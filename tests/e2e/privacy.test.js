// Text that a visitor chose stays in PHP, and the application's own words leave it. The visitor's
// text always comes with the request, so that no script spells it.

import assert from "node:assert/strict";
import { userInfo } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import {
  OPCACHE,
  php,
  Scope,
  startCgi,
  startCollector,
  startFpm,
  startMariadb,
  startNginx,
  startRedis,
  tempDir,
  until,
} from "../support/index.js";

const shared = new Scope();
after(() => shared.close());
const collector = await startCollector(shared);
let apps = 0;

/** The settings of a new app, and what the collector holds of it after `count` requests. */
function newApp(more = {}) {
  const app = `app${++apps}`;
  const routes = async (count) => {
    let rows;
    await until(async () => {
      rows = (await collector.api("/api/routes", { app })).routes;
      return rows.reduce((sum, { requests }) => sum + requests, 0) === count;
    });
    return Object.fromEntries(rows.map(({ route, requests }) => [route, requests]));
  };
  return {
    ini: { "profiler.collector": collector.address, "profiler.app": app, ...more },
    routes,
    profiles: (count) => collector.profiles(count, { app }),
    async spans(count = 1) {
      await routes(count);
      const { spans } = await collector.api("/api/spans", { app });
      return spans
        .filter(({ kind }) => kind !== "connect")
        .map(({ text }) => text)
        .sort();
    },
  };
}

function randomWords(count) {
  let seed = 1;
  const letter = () => {
    seed = (seed * 48271) % 2147483647;
    return String.fromCharCode(97 + (seed % 26));
  };
  return Array.from({ length: count }, () => Array.from({ length: 10 }, letter).join(""));
}

test("a path keeps only the segments that the application spells", async (t) => {
  const folder = tempDir({
    "index.php": `<?php // Ask maria.
      $pages = ['/members/', '/2fa/verify', '/reset/', 'Welcome back, maria'];
      class UserProfileController { function showAction() {} }`,
  });
  const app = newApp();
  const cgi = await startCgi(t, app);
  const uris = ["/members/maria", "/members/alice.roy", "/members/members-verify", "/2fa/verify"];
  uris.push("/user-profile/show", ...randomWords(300).map((word) => `/reset/${word}`));
  for (const uri of uris) await cgi.request(join(folder, "index.php"), { uri });
  assert.deepEqual(await app.routes(uris.length), {
    "/members/{id}": 3,
    "/2fa/verify": 1,
    "/user-profile/show": 1,
    "/reset/{id}": 300,
  });
});

test("a made-up method is not kept", async (t) => {
  const app = newApp();
  const cgi = await startCgi(t, app);
  await cgi.request(join(tempDir({ "index.php": "" }), "index.php"), { method: "MARIA" });
  assert.equal((await app.profiles(1))[0].method, "OTHER");
});

test("the answer does not depend on the worker, on opcache or on earlier requests", async (t) => {
  const folder = tempDir({
    "index.php": `<?php
      if (!class_exists('Shop')) require 'shop.php';
      if (isset($_GET['other'])) require 'other.php';
      if (false) echo '/unreached';
      (new SQLite3(':memory:'))->exec('SELECT 1 AS ' . $_GET['word']);`,
    "shop.php": "<?php class Shop { const PAGE = '/basket'; }",
    "other.php": "<?php $name = 'maria';",
  });
  const preload = { "opcache.preload": join(folder, "shop.php") };
  const setups = [{ "opcache.enable": 0 }, OPCACHE, { ...OPCACHE, ...preload }];
  for (const ini of setups) {
    const app = newApp({ ...ini, "opcache.preload_user": userInfo().username });
    const fpm = await startFpm(t, { ...app, workers: 2 });
    const get = (uri) => fpm.request(join(folder, "index.php"), { uri });
    for (let round = 0; round < 4; round++) {
      await get("/basket/unreached/maria?word=maria");
      await get("/maria?word=maria&other");
    }
    assert.deepEqual(await app.routes(8), { "/basket/unreached/{id}": 4, "/maria": 4 });
    const { spans } = await collector.api("/api/spans", { app: app.ini["profiler.app"] });
    assert.deepEqual(spans.map(({ text, count }) => `${text} ${count}`).sort(), [
      "CONNECT sqlite 8",
      "SELECT ? AS ? 4",
      "SELECT ? AS maria 4",
    ]);
  }
});

test("a visitor's text does not become the code's by being evaluated, saved or interned", async (t) => {
  const folder = tempDir({
    "index.php": String.raw`<?php
      $word = basename($_SERVER['REQUEST_URI']);
      eval("function $word() { return '$word'; }");
      define($word, unserialize(serialize((object) [$word => 1])));
      putenv("SHOP_HOST=$word");
      $files = [
          "$word.php" => "<?php return ['name' => '$word'];",
          'all.php' => '<?php $all = ' . var_export([$word], true) . ';',
          'cache/page.php' => "<?php \$title = '$word';",
      ];
      foreach ($files as $file => $code) {
          file_put_contents(__DIR__ . "/$file", $code);
          require __DIR__ . "/$file";
      }
      require 'config/pages.php';
      require 'cache/Pages.php';`,
    "cache/Pages.php": "<?php class Pages { const EDIT = '/edit'; }",
    "cache/page.php": "",
    "config/pages.php": "<?php return ['/members'];",
  });
  const app = newApp(OPCACHE);
  const cgi = await startCgi(t, app);
  const get = () => cgi.request(join(folder, "index.php"), { uri: "/members/edit/maria" });
  assert.deepEqual([(await get()).body, (await get()).body], ["", ""]);
  assert.deepEqual(await app.routes(2), { "/members/edit/{id}": 2 });
});

test("an outgoing URL keeps only the application's host, port and words", async (t) => {
  const { port } = new URL((await startNginx(t, { locations: "return 204;" })).url);
  const folder = tempDir({
    ".env": "MAIL_URL=https://mail.example.net/v1\nOWNER=maria.example.com\n",
    "app.php": `<?php
      $own = ['https://api.example.org/reset/', "https://$argc.shops.example/mail/", '/T024BE7LD'];
      foreach (array_slice($argv, 2) as $url) {
          $curl = curl_init($url);
          curl_setopt_array($curl, [CURLOPT_PROXY => '', CURLOPT_CONNECT_TO => ["::127.0.0.1:$argv[1]"]]);
          curl_exec($curl) || print(curl_error($curl));
      }`,
  });
  const expected = {
    "api.example.org/reset/qwhzoeakvt": "api.example.org/reset/{id}",
    "api.example.org/mail/alice.smith": "api.example.org/mail/{id}",
    "api.example.org:1234/T024BE7LD": "api.example.org:{port}/{id}",
    "maria.shops.example/mail": "{host}.shops.example/mail",
    "maria.example.com/": "{host}/",
    "visitor.example/mail": "{host}/mail",
    "mail.example.net/": "mail.example.net/",
    "search.example:9200/": "search.example:9200/",
    "listed.example/listed": "listed.example/listed",
  };
  const app = newApp({ "profiler.words": "listed.example, listed" });
  const { stdout } = await php(join(folder, "app.php"), {
    ...app,
    args: [port, ...Object.keys(expected).map((url) => `http://${url}`)],
    env: { SEARCH_HOST: "search.example:9200", HTTP_X_HOST: "visitor.example" },
  });
  assert.equal(stdout, "");
  const texts = Object.values(expected).map((text) => `GET ${text}`);
  assert.deepEqual(await app.spans(), texts.sort());
});

// "maria" is spelled nowhere. "basket" is, so the statement's form alone must hide it.
test("SQL hides pasted words, and keeps real names", async () => {
  const expected = {
    'SELECT * FROM u ORDER BY "$own" = n DESC': "SELECT * FROM u ORDER BY ? = n DESC",
    'SELECT EXTRACT(YEAR FROM "$own")': "SELECT EXTRACT(YEAR FROM ?)",
    'REVOKE ALL, GRANT OPTION FROM "$own"': "REVOKE ALL, GRANT OPTION FROM ?",
    "SELECT * FROM u WHERE n = 'the dogs' $own cats' bowl'": "SELECT * FROM u WHERE n = ?…",
    "SELECT * FROM u WHERE m = $own@example.com": "SELECT * FROM u WHERE m = ?",
    'SELECT id FROM people WHERE "$own" IN (?, ?)': "SELECT id FROM people WHERE ? IN (?)",
    'SELECT id FROM "order items" WHERE id = 1': 'SELECT id FROM "order items" WHERE id = ?',
    'SELECT id FROM "audit-log" WHERE id = 2': 'SELECT id FROM "audit-log" WHERE id = ?',
    "SELECT * FROM u WHERE id = $word": "SELECT * FROM u WHERE id = ?",
    "SELECT * FROM u ORDER BY `$word`": "SELECT * FROM u ORDER BY `?`",
    'SELECT * FROM "shop_$word"': 'SELECT * FROM "shop_?"',
    "SAVEPOINT $word": "SAVEPOINT ?",
  };
  const list = Object.keys(expected).map((sql) => JSON.stringify(sql));
  const app = newApp();
  const source = `<?php [$own, $word] = ['basket', $argv[1]];
    foreach ([${list}] as $sql) @(new SQLite3(':memory:'))->exec($sql);`;
  await php(source, { ...app, args: ["maria"] });
  assert.deepEqual(await app.spans(), Object.values(expected).sort());
});

test("a string in one of MySQL's executable comments stays hidden", async (t) => {
  const { socket } = await startMariadb(t);
  const app = newApp();
  const source = `<?php $db = new mysqli(null, 'user', '', 'test', 0, $argv[1]);
    echo $db->query("SELECT /*!50000 '*/ basket /*' */")->fetch_column();`;
  assert.equal((await php(source, { ...app, args: [socket] })).stdout, "*/ basket /*");
  assert.ok((await app.spans()).includes("SELECT ?…"));
});

test("a raw Redis command is named only if the application spells it", async (t) => {
  const { socket } = await startRedis(t);
  const app = newApp();
  const source = `<?php $redis = new Redis(); $redis->connect($argv[1]);
    foreach (['ping', $argv[2]] as $command) $redis->rawCommand($command);`;
  await php(source, { ...app, args: [socket, "maria"], extensions: ["igbinary", "redis"] });
  assert.deepEqual(await app.spans(), ["PING", "RAWCOMMAND"]);
});
