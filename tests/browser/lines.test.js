// The Lines view, with a checkout that is the right one and with one that is not.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { php, startBrowser, startCollector, tempDir } from "../support/index.js";
import { assertSound, link, openPage, rowsOf, shows } from "./viewer.js";

const SHOP = `<?php
function price($text) {
  usleep(5000);
  usleep(150000); // private-remark
  return md5($text);
}
price('x');
`;

test("a function's lines are shown beside source that never leaves the browser", async (t) => {
  const [collector, browser] = await Promise.all([startCollector(t), startBrowser(t)]);
  const checkout = tempDir({ "shop.php": SHOP });
  const ini = { "profiler.collector": collector.address, "profiler.sample_ms": 1 };
  await php(join(checkout, "shop.php"), { ini });
  const [{ id }] = await collector.profiles(1);

  const page = await openPage(t, browser, `${collector.loginUrl}#/profile?id=${id}`);
  const sent = [];
  page.on("request", (request) => sent.push(`${request.url()} ${request.postData()}`));
  await link(page, "Lines").click();
  await rowsOf(page, "Lines").filter({ hasText: "shop.php:4" }).getByRole("link").click();
  const panel = page.getByRole("region", { name: "Lines of a function" });
  await shows(panel, "usleep");
  await assertSound(page);

  const choose = (folder) => panel.locator("input[type=file]").setInputFiles(folder);
  await choose(checkout);
  await shows(panel.locator("tr"), /^4.*%.*usleep\(150000\); \/\/ private-remark/);
  assert.doesNotMatch(await panel.innerText(), /not the file that ran/);
  await assertSound(page);

  await choose(tempDir({ "shop.php": "<?php\nfunction other() {\n  f();\n  g();\n  h();\n}\n" }));
  await shows(panel, "This is not the file that ran: price is not at line 2");
  assert.doesNotMatch(sent.join("\n"), /private-remark/);
});
