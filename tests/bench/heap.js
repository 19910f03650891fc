// A heap snapshot of a million objects, beside serialize() on the same objects.

import { figure, php } from "../support/index.js";

const script = `<?php
  final class Customer { public function __construct(public string $name, public array $tags) {} }
  final class Order { public function __construct(public int $id, public Customer $customer, public string $note) {} }
  final class Shop { public static array $orders = []; }
  for ($id = 0; $id < 500_000; $id++) {
      Shop::$orders[] = new Order($id, new Customer("customer $id", [$id, "tag $id"]), str_repeat('x', $id % 300));
  }
  function time_ms(callable $work): float {
      $start = hrtime(true);
      $work();
      return (hrtime(true) - $start) / 1e6;
  }
  function status_bytes(string $field): int {
      return 1024 * preg_replace("/.*$field:\\\\s*(\\\\d+).*/s", '$1', file_get_contents('/proc/self/status'));
  }
  $resident = status_bytes('VmRSS');
  $ours = array_map(fn () => time_ms('profiler_snapshot'), range(1, 5));
  $extra = status_bytes('VmHWM') - $resident;
  $theirs = array_map(fn () => time_ms(fn () => serialize(Shop::$orders)), range(1, 5));
  sort($ours);
  sort($theirs);
  echo json_encode([$ours[2], $theirs[2], $extra, memory_get_usage()]);`;

const { stdout } = await php(script, { ini: { memory_limit: -1, "profiler.output": "/dev/null" } });
const [oursMs, theirsMs, extraBytes, heapBytes] = JSON.parse(stdout);
const megabytes = (bytes) => `${(bytes / 2 ** 20).toFixed(0)} MB`;
figure({
  name: "a snapshot's time, over serialize()'s",
  value: oursMs / theirsMs,
  atMost: 0.5,
  note: `${oursMs.toFixed(0)} ms against ${theirsMs.toFixed(0)}`,
});
figure({
  name: "a snapshot's memory, over the heap",
  value: extraBytes / heapBytes,
  atMost: 0.1,
  note: `${megabytes(extraBytes)} for ${megabytes(heapBytes)}`,
});
