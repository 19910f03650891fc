// The names that requests and jobs get in Debian's frameworks. FP_FRAMEWORKS names another suite.

import assert from "node:assert/strict";
import { cpSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import {
  frameworksPath,
  installMediawiki,
  JIT,
  MEDIAWIKI_EXTENSIONS,
  OPCACHE,
  php,
  startCgi,
  startCollector,
  startFpm,
  startWordpress,
  tempDir,
  until,
  workload,
} from "../support/index.js";

const env = { FRAMEWORKS: await frameworksPath() };

/**
 * Each case is [route, status, uri, options]. Each request has a label of its own, since a busy
 * route keeps only some of its requests.
 */
async function checkRoutes(t, script, cases) {
  const collector = await startCollector(t);
  const folder = tempDir({ "label.php": "<?php profiler_label('case', $_SERVER['CASE']);" });
  const cgi = await startCgi(t, {
    env,
    optional: MEDIAWIKI_EXTENSIONS,
    ini: { "profiler.collector": collector.address, auto_prepend_file: join(folder, "label.php") },
  });
  const expected = [];
  const statuses = [];
  for (const [index, [route, status, uri, options = {}]] of cases.entries()) {
    await options.before?.();
    const file = options.script ? join(dirname(script), options.script) : script;
    const params = { CASE: index, SCRIPT_NAME: `/${options.script ?? "index.php"}` };
    const response = await cgi.request(file, { uri, ...options, params });
    statuses.push(response.status);
    expected.push(`${uri} ${status} ${route}`);
  }
  const profiles = await collector.profiles(cases.length);
  const routeOf = (index) => profiles.find(({ labels }) => labels.case === String(index)).route;
  const seen = cases.map(([, , uri], index) => `${uri} ${statuses[index]} ${routeOf(index)}`);
  assert.deepEqual(seen, expected);
}

/** Each of `expected` is "route requests errors". */
async function checkTotals(collector, expected) {
  const requests = (rows) => rows.reduce((sum, row) => sum + Number(row.split(" ").at(-2)), 0);
  const seen = await until(async () => {
    const { routes } = await collector.api("/api/routes");
    const rows = routes.map(({ route, requests, errors }) => `${route} ${requests} ${errors}`);
    return requests(rows) >= requests(expected) && rows;
  });
  assert.deepEqual(seen.sort(), expected.sort());
}

test("Laravel requests are named by their route's pattern", (t) =>
  checkRoutes(t, workload("laravel-routes"), [
    ["/", 200, "/"],
    ["/users/{user}", 200, "/users/alice"],
    ["/users/{user}", 200, "/users/alice?cached"],
    ["/users/{user}", 404, "/users/nobody"],
    ["{shop}.example.org/cart", 200, "/cart", { headers: { host: "alice.example.org" } }],
    ["/exits/{word}", 200, "/exits/alice"],
    ["/dies/{word}", 200, "/dies/alice"],
    ["/users/pages/{id}", 200, "/users/pages/alice?register=alice"],
    ["/login", 200, "/login"],
    ["/login", 200, "/login?cached"],
    ["/signup", 200, "/signup"],
    ["/exits/{word}", 200, "/exits/alice?guarded"],
    ["{404}", 404, "/alice?guarded"],
    ["/blog/{fallbackPlaceholder}", 200, "/blog/alice"],
    ["/@me/über", 200, "/@me/%C3%BCber"],
    ["chosen", 200, "/named/alice"],
    ["{404}", 404, "/alice"],
    ["{404}", 404, "/docs/alice"],
    ["{unrouted}", 405, "/users/alice", { method: "POST" }],
    ["{unrouted}", 200, "/users/alice", { method: "OPTIONS" }],
  ]));

test("Symfony requests are named by their route's name", (t) =>
  checkRoutes(t, workload("symfony-routes"), [
    ["user_show", 200, "/show/alice"],
    ["user_show", 200, "/show/alice?cached"],
    ["user_show", 404, "/show/nobody"],
    ["/show/{id}", 200, "/document/alice"],
    ["user_outer", 200, "/outer/alice"],
    ["user_exits", 200, "/exits/alice"],
    ["user_dies", 200, "/dies/alice"],
    ["{404}", 404, "/alice?_route=alice"],
    ["{unrouted}", 405, "/show/alice", { method: "POST" }],
  ]));

// Debian unstable has no Lumen, and its Slim can't be installed beside the others.
if (process.env.FP_FRAMEWORKS !== "sid") {
  test("Lumen requests are named by their route's pattern", (t) =>
    checkRoutes(t, workload("lumen-routes"), [
      ["/", 200, "/"],
      ["/members/{name}", 200, "/members/maria"],
      ["/members/{name}", 404, "/members/nobody"],
      ["/orders/{id}/items[/{page}]", 200, "/orders/7/items"],
      ["/login", 200, "/login"],
      ["/exits/{word}", 200, "/exits/maria"],
      ["{404}", 404, "/maria"],
      ["{unrouted}", 405, "/members/maria", { method: "POST" }],
    ]));

  test("Slim requests are named by their route's pattern", (t) =>
    checkRoutes(t, workload("slim-routes"), [
      ["/", 200, "/"],
      ["/members/{name}", 200, "/members/maria"],
      ["/news[/{year}]", 200, "/news/2027"],
      ["/login", 200, "/login"],
      ["/guarded/{name}", 401, "/guarded/maria"],
      ["{404}", 404, "/maria"],
      ["{unrouted}", 405, "/members/maria", { method: "POST" }],
    ]));
}

test("MediaWiki requests are named by their action, special page or API module", async (t) => {
  const { script } = await installMediawiki();
  const entry = (name, query) => [`/${name}?${query}`, { script: name }];
  await checkRoutes(t, script, [
    ["action:view", 200, "/index.php?title=Main_Page"],
    ["action:view", 404, "/index.php?title=Maria"],
    ["action:history", 200, "/index.php?title=Main_Page&action=history"],
    ["action:nosuchaction", 404, "/index.php?title=Main_Page&action=maria"],
    ["special:Contributions", 200, "/index.php?title=Special:Contributions/Admin"],
    ["special:Allpages", 200, "/index.php?title=Special:AllPages"],
    ["{404}", 404, "/index.php?title=Special:Maria"],
    ["api:query", 200, ...entry("api.php", "action=query&titles=Maria&format=json")],
    ["/api.php", 200, ...entry("api.php", "action=maria&format=json")],
  ]);
});

test("a console command goes by its name", async (t) => {
  const collector = await startCollector(t);
  const ini = { "profiler.collector": collector.address };
  const script = workload("console");
  const runs = [
    ["artisan", "cache:warm", "maria"],
    ["artisan", "c:w", "tomas"],
    ["artisan", "maria"],
    ["symfony", "reports:build"],
  ];
  for (const [CONSOLE, ...args] of runs) {
    await php(script, { ini, args, env: { ...env, CONSOLE }, check: false });
  }
  await checkTotals(collector, ["cache:warm 2 0", "index.php 1 1", "reports:build 1 1"]);
});

test("WordPress requests are named by their template, REST route or action", async (t) => {
  const site = await startWordpress(t);
  const content = tempDir({
    "themes/classic/style.css": "/* Theme Name: Classic */",
    "themes/classic/index.php": "<?php $template = $_GET['template'] ?? $template;",
    "themes/classic/page-sample-page.php": "<?php rest_do_request('/wp/v2/posts');",
    "mu-plugins/actions.php": `<?php
      add_action('wp_ajax_nopriv_vote', fn () => wp_die('voted'));
      // As WooCommerce does.
      add_action('wc_ajax_add_to_cart', fn () => print('added'));
      add_action('template_redirect', function () {
          if (isset($_GET['wc-ajax'])) {
              define('WC_DOING_AJAX', true);
              do_action('wc_ajax_' . $_GET['wc-ajax']);
              exit;
          }
      }, 0);
      add_action('admin_post_nopriv_subscribe', fn () => print('subscribed'));
      add_action('wp_ajax_nopriv_vote_' . ($_GET['for'] ?? ''), fn () => wp_die('voted'));
      add_action('admin_menu', fn () => add_menu_page('Shop', 'Shop', 'read', 'shop', 'time'));
      add_filter('determine_current_user', fn () => (int) isset($_GET['admin']), 99);
      function auth_redirect() {}`,
  });
  cpSync(content, join(site.root, "wp-content"), { recursive: true });
  const before = () =>
    site.database.sql(`UPDATE wp_options SET option_value = 'classic'
                       WHERE option_name IN ('template', 'stylesheet')`);
  const file = (uri) => [uri, { script: uri.slice(1).replace(/\?.*/, "") }];

  await checkRoutes(t, site.script, [
    ["template:home", 200, "/"],
    ["template:single", 200, "/?p=5"],
    ["template:search", 200, "/?s=alice"],
    ["feed", 200, "/?feed=rss2"],
    ["robots", 200, "/?robots=1"],
    ["sitemap", 200, "/?sitemap=index"],
    ["{404}", 404, "/?p=9999"],
    ["{unrouted}", 200, "/?s=alice", { method: "HEAD" }],
    ["rest:/wp/v2/posts", 200, "/?rest_route=/wp/v2/posts"],
    ["rest:/wp/v2/posts/{id}", 404, "/?rest_route=/wp/v2/posts/9999"],
    ["rest:/wp/v2/themes/{stylesheet}", 401, "/?rest_route=/wp/v2/themes/alice"],
    ["{404}", 404, "/?rest_route=/alice"],
    ["ajax:vote", 200, ...file("/wp-admin/admin-ajax.php?action=vote")],
    ["ajax:vote_?", 200, ...file("/wp-admin/admin-ajax.php?action=vote_maria&for=maria")],
    ["/wp-admin/admin-ajax.php", 400, ...file("/wp-admin/admin-ajax.php?action=alice")],
    ["wc-ajax:add_to_cart", 200, "/?wc-ajax=add_to_cart"],
    ["{unrouted}", 200, "/?wc-ajax=alice"],
    ["admin-post:subscribe", 200, ...file("/wp-admin/admin-post.php?action=subscribe")],
    ["admin:toplevel_page_shop", 200, ...file("/wp-admin/admin.php?page=shop&admin")],
    ["/wp-admin/admin.php", 200, ...file("/wp-admin/admin.php?action=alice&admin")],
    ["/wp-login.php", 200, "/wp-login.php/alice", { script: "wp-login.php" }],
    ["template:page-sample-page", 200, "/?page_id=2", { before }],
    ["template:index", 200, "/?p=5"],
    ["template:single", 200, "/?p=5&template=/alice.php"],
  ]);
});

test("other requests are named by their path, and a script keeps its name in a 404", (t) => {
  const source =
    "<?php http_response_code(isset($_GET['missing']) ? 404 : 200); $page = '/users/posts';";
  const folder = tempDir({ "index.php": source, "item2b.php": source });
  return checkRoutes(t, join(folder, "index.php"), [
    ["/", 200, "/"],
    ["/users/{id}/posts", 200, "/users/42/posts?token=secret"],
    ["{404}", 404, "/alice?missing"],
    ["/item2b.php", 404, "/item2b.php?missing", { script: "item2b.php" }],
  ]);
});

test("a 404 that is set by a Status header is no route", (t) => {
  const folder = tempDir({ "index.php": "<?php header('Status: 404 Not Found');" });
  return checkRoutes(t, join(folder, "index.php"), [["{404}", 404, "/no/such/page"]]);
});

test("a file that a framework's class includes is not taken for one of its methods", (t) => {
  const folder = tempDir({
    "rest.php": "<?php is_callable($_GET);",
    "kernel.php": "<?php new Symfony\\Component\\HttpFoundation\\ResponseHeaderBag();",
    "index.php": String.raw`<?php
      namespace Symfony\Component\HttpFoundation {
        class ResponseHeaderBag { function __construct() { gmdate('r'); } }
      }
      namespace Symfony\Component\HttpKernel {
        class HttpKernel { function __construct() { require 'kernel.php'; } }
        new HttpKernel();
      }
      namespace {
        class WP_REST_Server { function __construct() { require 'rest.php'; } }
        new WP_REST_Server('/page');
      }`,
  });
  return checkRoutes(t, join(folder, "index.php"), [["/page", 200, "/page"]]);
});

test("a script that does not exist is no route", async (t) => {
  const collector = await startCollector(t);
  const fpm = await startFpm(t, { ini: { "profiler.collector": collector.address } });
  const response = await fpm.request(join(tempDir(), "alice.php"), { uri: "/alice.php" });
  const [{ route }] = await collector.profiles();
  assert.deepEqual([response.status, route], [404, "{404}"]);
});

const closureLines = readFileSync(join(dirname(workload("queues")), "laravel.php"), "utf8")
  .split("\n")
  .flatMap((line, index) => (line.includes("push(static function") ? [index + 1] : []));

const QUEUES = {
  "laravel.php": [
    ...["Broken 1 1", "GivesUp 1 1", "Unreadable 1 1"],
    ...["Resize 2 0", "Listener 1 0", "Greet 1 0", "Importer 1 0", "Shipped 1 0"],
    ...closureLines.map((line) => `Closure (laravel.php:${line}) 1 0`),
  ],
  "symfony.php": ["Broken 1 1", "Resize 2 0", "Row 5 3"],
};

for (const [name, expected] of Object.entries(QUEUES)) {
  for (const [engine, ini] of Object.entries({ opcache: OPCACHE, "the JIT": JIT })) {
    test(`each job of ${name} is a request named by its class (${engine})`, async (t) => {
      const collector = await startCollector(t);
      await php(join(dirname(workload("queues")), name), {
        env,
        ini: { ...ini, "profiler.collector": collector.address },
      });
      await checkTotals(collector, expected);
      const [broken] = await collector.profiles(1, { route: "Broken" });
      assert.deepEqual([broken.failure.class, broken.failure.file], ["RuntimeException", name]);
    });
  }
}
