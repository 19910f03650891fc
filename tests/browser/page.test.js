// How the page behaves, on small profiles whose every number is known.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, request } from "node:http";
import { test } from "node:test";
import { php, startBrowser, startCollector } from "../support/index.js";
import { startCheckout } from "./site.js";
import {
  assertSound,
  clickBox,
  download,
  drop,
  link,
  openPage,
  rowsOf,
  selectedIn,
  settled,
  shows,
} from "./viewer.js";

const SHOP = "cart;price;tax 50\ncart;price 10\ncart;render 15\nsearch;tax 20\nsearch 5\n";
const MARKUP = `<img src=x onerror="document.title='run'"><b>"a" & 'b'</b>`;

/** A proxy that serves the collector under /tools/profiler/, and nothing else. */
async function behindPrefix(t, collector) {
  const prefix = "/tools/profiler";
  const proxy = createServer((incoming, outgoing) => {
    if (!incoming.url.startsWith(`${prefix}/`)) {
      outgoing.writeHead(404).end();
      return;
    }
    const { method, headers } = incoming;
    const url = collector.url + incoming.url.slice(prefix.length);
    const forwarded = request(url, { method, headers }, (answer) =>
      answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers)),
    );
    incoming.pipe(forwarded.on("error", () => outgoing.destroy()));
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  t.after(() => {
    proxy.close();
    proxy.closeAllConnections();
  });
  return `http://127.0.0.1:${proxy.address().port}${prefix}/`;
}

test("the viewer", async (t) => {
  const env = { FLEETPROF_READ_TOKEN: "a-token-that-can-only-read" };
  const [collector, browser] = await Promise.all([startCollector(t, { env }), startBrowser(t)]);
  const openFile = async (t, text, url = collector.loginUrl) => {
    const page = await openPage(t, browser, url);
    await drop(page, { "stacks.folded": text });
    await shows(selectedIn(page), "{main}");
    await settled(page);
    return page;
  };

  await t.test(
    "takes another profiler's file, says that its stacks are estimated, and deletes it",
    async (t) => {
      const page = await openPage(t, browser, collector.loginUrl);
      await drop(page, { "access.log": '::1 - - [04/Jan/2027] "GET / HTTP/1.1" 200 512\n' });
      await shows(page.locator("body"), "access.log is an access log");
      const run = { "main()": { ct: 1, wt: 9000 }, "main()==>price": { ct: 3, wt: 6000 } };
      await drop(page, { "run.xhprof": JSON.stringify(run) });
      await shows(page.getByRole("main"), "Stacks are estimated");
      await shows(page.getByRole("main"), /Wall time\s*9(\.0+)? ms/);
      page.once("dialog", (dialog) => dialog.accept());
      await page.getByRole("button", { name: "Delete" }).click();
      await shows(page.locator("body"), "Deleted");
      assert.deepEqual(
        (await collector.api("/api/profiles", { route: "run.xhprof" })).profiles,
        [],
      );
    },
  );

  await t.test("keeps its state in the URL, and Back undoes each step", async (t) => {
    const page = await openFile(t, SHOP);
    await clickBox(page, 2, 0.3);
    await shows(selectedIn(page), /price.*Total\s*60 \(60\.0%\)\s*Self\s*10 /);
    await page.keyboard.press("Control+f");
    await page.keyboard.type("TAX");
    await shows(page.locator("output"), "70 (70.0%)");
    await page.reload();
    await shows(selectedIn(page), "price");
    await shows(page.locator("output"), "70 (70.0%)");

    await page.getByRole("button", { name: "Hide" }).click();
    await page.keyboard.press("3");
    await shows(rowsOf(page, "Functions"), "tax");
    await rowsOf(page, "Functions").click();
    await shows(rowsOf(page, "Callers").first(), /cart.*50/);
    for (let step = 0; step < 3; step++) await page.goBack();
    await shows(selectedIn(page), "price");
    await page.goBack();
    await shows(selectedIn(page), "{main}");
    await assertSound(page);
  });

  await t.test("can be worked with the keyboard alone, and says where it is", async (t) => {
    const page = await openFile(t, SHOP);
    await page.getByRole("application").focus();
    for (const key of ["ArrowDown", "ArrowDown", "ArrowRight"]) await page.keyboard.press(key);
    await shows(page.locator("[aria-live]"), "search, Total 25 (25.0%), Self 5 (5.0%), depth 1");
    await page.keyboard.press("Enter");
    await shows(selectedIn(page), "search");
    await page.keyboard.press("0");
    await shows(selectedIn(page), "{main}");
    await page.keyboard.press("+");
    await page.waitForURL(/@span=0.25,0.75/);
    await page.keyboard.press("-");
    await page.waitForURL(/@span=0,1/);
    await page.keyboard.press("?");
    await shows(page.getByRole("dialog"), "Zoom in and out");
    await assertSound(page);
  });

  await t.test("loads what was pruned, and scrolls through 30,000 functions", async (t) => {
    const many = (name, count) =>
      Array.from({ length: 15_000 }, (_, index) => `${name};${name}_${index} ${count}\n`).join("");
    const page = await openFile(t, many("large", 3) + many("small", 2));
    await clickBox(page, 1, 0.8);
    await shows(selectedIn(page), "small");
    await settled(page);
    await clickBox(page, 2, 0.5);
    await shows(selectedIn(page), /small_\d+/);
    const name = /small_\d+/.exec(await selectedIn(page).textContent())[0];
    await page.reload();
    await shows(selectedIn(page), name);
    await page.getByLabel("Search functions").fill("large_");
    await shows(page.locator("output"), /^45,000 \(60\.0%\)$/);

    await page.getByLabel("Search functions").fill("");
    await link(page, "Functions").click();
    await page.getByRole("button", { name: "Function", exact: true }).click();
    await page.getByLabel("Functions, scrollable").press("End");
    await shows(rowsOf(page, "Functions").last(), "small_14999");
    assert.ok((await rowsOf(page, "Functions").count()) < 100);
    await rowsOf(page, "Functions").last().click();
    await page.reload();
    await shows(page.locator("tr[aria-current=true]"), "small_14999");
    assert.deepEqual(page.problems, []);
  });

  await t.test("compares two ticked requests, and links to source", async (t) => {
    const trace = (calls) =>
      php(`<?php function step() {} for ($n = 0; $n < ${calls}; $n++) step();`, {
        ini: {
          "profiler.collector": collector.address,
          "profiler.enabled": 1,
          "profiler.app": "a",
        },
      });
    await trace(10);
    await trace(17);
    await collector.profiles(2, { app: "a" });
    const page = await openPage(t, browser, `${collector.loginUrl}#/requests?app=a`);
    await page.getByRole("checkbox").nth(1).check();
    await page.getByRole("checkbox").nth(0).check();
    await link(page, "Compare the two").click();
    await settled(page);
    await page.getByLabel("Metric").selectOption("calls");
    await shows(page.locator(".verdict"), /Change\+7\D/);
    await page.getByLabel("Colour-blind palette").check();

    await page.getByRole("button", { name: "Settings" }).click();
    await page.getByLabel("Source links").fill("https://example.com/{file}#L{line}");
    await assertSound(page);
    const source = page.locator(".verdict").getByRole("link");
    assert.match(await source.getAttribute("href"), /^https:\/\/example.com\/.*script.php#L1$/);
  });

  await t.test("takes any filter, and a range of dates", async (t) => {
    const page = await openPage(t, browser, `${collector.loginUrl}#/requests`);
    await page.getByRole("button", { name: "Add a filter" }).click();
    await page.getByRole("button", { name: "Add filter" }).waitFor();
    await page.keyboard.type("app=a kind!=sample\n");
    await page.getByRole("button", { name: "Remove kind!=sample" }).waitFor();
    await settled(page);
    assert.equal(await rowsOf(page, "Requests").count(), 2);

    await page.getByRole("button", { name: "Last hour" }).click();
    await page.getByLabel("From").fill("2001-02-03T04:05");
    await page.getByLabel("To", { exact: true }).fill("2001-02-04T04:05");
    await page.getByRole("button", { name: "Use this range" }).click();
    await page.getByText("Nothing to show").waitFor();
    await page.getByRole("button", { name: /Feb.*04:05/ }).waitFor();
  });

  await t.test("tells HTTP, Redis and SQL calls and blocks apart", async (t) => {
    const checkout = await startCheckout(t, collector);
    await checkout("v2", { "profiler.enabled": 1 });
    const [{ id }] = await collector.profiles(1, { app: "shop" });
    const place = `#/profile?id=${id}&@view=queries`;
    const page = await openPage(t, browser, collector.loginUrl + place);
    const rows = rowsOf(page, "Queries");
    for (const [kind, count] of Object.entries({ http: 4, block: 3, connect: 2 })) {
      await page.getByLabel("Search queries").fill(kind);
      await page.getByText(`${count} statements`).waitFor();
      assert.equal(await rows.filter({ hasText: new RegExp(`^${kind}`, "i") }).count(), count);
    }
    await page.getByLabel("Search queries").fill("redis");
    await page.getByText("3 statements").waitFor();
    await rows.filter({ hasText: /N\+1\s*HGET/ }).click();
    const panel = page.getByRole("region", { name: "Query", exact: true });
    await shows(panel, /Checkout::prices.*Kind\s*Redis.*Most repeats in a request\s*12/);
    await assertSound(page);

    await link(page, "Timeline").click();
    await page.getByLabel("Search calls and queries").fill("http");
    await shows(page.locator("output"), "4 matches");
    await page.getByRole("application").press("ArrowDown");
    await page.keyboard.press("Enter");
    await shows(page.getByRole("region", { name: "Selected call" }), /pricing\s*Kind\s*Block/);
    assert.deepEqual(page.problems, []);
  });

  await t.test("shows markup in names as text", async (t) => {
    const page = await openFile(t, `${MARKUP};inner 5\n`);
    const assertText = async (locator) => {
      await locator.filter({ hasText: MARKUP }).first().waitFor();
      await settled(page);
      assert.equal(await page.locator("main img, main b").count(), 0);
    };
    await clickBox(page, 1, 0.5);
    await assertText(selectedIn(page));
    await page.mouse.move(400, (await page.getByRole("application").boundingBox()).y + 30);
    await assertText(page.getByRole("tooltip"));
    await link(page, "Callers and callees").click();
    await assertText(page.getByRole("region", { name: "Callers and callees" }));

    const ini = { "profiler.collector": collector.address, "profiler.release": MARKUP };
    await php("<?php profiler_route($argv[1]);", { ini, args: [MARKUP] });
    await collector.profiles(1, { route: MARKUP });
    await link(page, "Fleet").click();
    await page.getByLabel("Release").selectOption(MARKUP);
    await assertText(page.locator(".select"));
    await link(page, MARKUP).click();
    await assertText(page.getByRole("heading", { level: 1 }));
    await assertText(rowsOf(page, "Requests"));
    assert.equal(await page.title(), `${MARKUP} · fleetprof`);
    await assertSound(page);
  });

  await t.test("works behind a path prefix, under a strict policy", async (t) => {
    const base = await behindPrefix(t, collector);
    const page = await openFile(t, SHOP, `${base}?token=${collector.token}`);
    assert.ok(page.url().startsWith(`${base}#/profile`));
    await page.getByRole("button", { name: "Other formats" }).click();
    const path = await download(page, page.getByRole("link", { name: "Folded stacks" }));
    assert.match(readFileSync(path, "utf8"), /cart;price;tax 50/);
    await link(page, "Fleet").click();
    await assertSound(page);

    const policy = (await page.reload()).headers()["content-security-policy"];
    assert.match(policy, /default-src 'none'.*script-src 'self'/);
    assert.doesNotMatch(policy, /unsafe|\*/);
  });

  await t.test("asks for a token, and offers a reader nothing that writes", async (t) => {
    const [{ id }] = await collector.profiles(1);
    const page = await openPage(t, browser, `${collector.url}/#/profile?id=${id}`);
    const signIn = async (token) => {
      await page.getByLabel("Token").fill(token);
      await page.keyboard.press("Enter");
    };
    await signIn("guess");
    await shows(page.getByRole("alert"), "That token is wrong.");
    await assertSound(page);
    await signIn(env.FLEETPROF_READ_TOKEN);
    await link(page, "Open the route").waitFor();
    assert.equal(await page.getByRole("button", { name: "Pin" }).count(), 0);
    await page.getByRole("button", { name: "Settings" }).click();
    await page.getByRole("button", { name: "Sign out" }).click();
    await page.reload();
    await page.getByLabel("Token").waitFor();
  });

  await t.test("says what is wrong, and recovers", async (t) => {
    const page = await openPage(t, browser, `${collector.loginUrl}#/fleet?app=nothing`);
    await page.getByText("Nothing to show").waitFor();
    await assertSound(page);
    await drop(page, { "notes.txt": "these are not stacks\n" });
    await shows(page.locator(".toast.failed"), "notes.txt");

    await collector.stop();
    await link(page, "fleetprof").click();
    await shows(page.getByRole("alert"), "The collector did not answer");
    await collector.start();
    await page.getByRole("button", { name: "Try again" }).click();
    await rowsOf(page, "Routes").first().waitFor();
  });
});
