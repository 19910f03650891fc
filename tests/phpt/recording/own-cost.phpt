--TEST--
Most of what the hooks add to tiny calls is taken out again, and not much more
--SKIPIF--
<?php if (PHP_DEBUG) die('skip times on a debug PHP say nothing of a real one'); ?>
--FILE--
<?php
require __DIR__ . '/../trace.inc';

const SCRIPT = '
function tiny($n) { return $GLOBALS["n"] = $n + 1; }
function many() { for ($i = $n = 0; $i < 200000; $i++) $n = abs(tiny($n)); }
function cpu_of_many() { $start = profiler_stats()["cpu_ns"]; many(); return profiler_stats()["cpu_ns"] - $start; }
$bare = cpu_of_many();
profiler_enable();
$hooked = cpu_of_many();
echo ($hooked - 1000 * profiler_functions()["many"]["total_cpu_us"]) / ($hooked - $bare);
';
// Other work on the machine can spoil a run, but a wrong subtraction spoils them all.
$shares = [];
do {
    $share = $shares[] = (float) (new Trace(SCRIPT, OFF + ['opcache.jit' => 'off']))->output;
} while (abs($share - 1) > 0.25 && count($shares) < 30);
check('the share that is taken out', abs($share - 1) <= 0.25, $shares);
?>
--EXPECT--
ok: the share that is taken out
