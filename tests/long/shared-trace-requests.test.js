import assert from "node:assert/strict";
import { test } from "node:test";
import {
  deliveryStats,
  startCgi,
  startClickhouse,
  startCollector,
  tempFile,
  until,
  visit,
} from "../support/index.js";

test("collectors on one store share their agents, orders and pauses", async (t) => {
  const options = { args: ["--clickhouse", (await startClickhouse(t)).url] };
  const [first, second] = [await startCollector(t, options), await startCollector(t, options)];
  const page = tempFile("page.php", "<?php echo 'ok';");
  const workers = await Promise.all(
    [first, second].map(({ address }) => startCgi(t, { ini: { "profiler.collector": address } })),
  );
  let visits = 0;
  const visitBoth = async () => {
    for (const worker of workers) await visit(worker, page, 1);
    visits += workers.length;
  };
  await visitBoth();
  await deliveryStats(first, ({ agents_connected }) => agents_connected === 2);

  const order = await (await first.fetch("/api/trace?next=10", { method: "POST" })).json();
  assert.equal(order.agents, 2);
  await until(async () => {
    await visitBoth();
    return (await second.api("/api/status")).orders[0]?.state === "filled";
  });
  await deliveryStats(second, ({ received }) => received === visits);
  const { profiles } = await second.api("/api/profiles", { order: order.id });
  assert.ok(profiles.length >= 10 && profiles.length <= 20, `${profiles.length} traces`);

  await second.cli(["pause"]);
  await deliveryStats(first, ({ agents_paused }) => agents_paused === 2);
  await second.stop();
  await second.start();
  const status = await deliveryStats(second, ({ agents_connected }) => agents_connected === 2);
  assert.deepEqual([status.received, status.dropped, status.agents_paused], [visits, 0, 2]);
});
