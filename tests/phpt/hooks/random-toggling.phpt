--TEST--
Tracing that is switched at random changes no result, and counts each call made while it was on
--FILE--
<?php
require __DIR__ . '/../trace.inc';

$trace = new Trace('
mt_srand(7);
$on = false;
$expected = 0;
function toggle() {
    global $on;
    if (mt_rand(0, 9) === 0) ($on = !$on) ? profiler_enable() : profiler_disable();
}
function leaf() { $GLOBALS["expected"] += $GLOBALS["on"]; }
class Guard { function __destruct() { leaf(); toggle(); } function __call($name, $list) { step($list[0]); } }
function items($depth) { toggle(); yield leaf(); if ($depth > 0) yield from items($depth - 1); step($depth); }
function step($depth) {
    toggle();
    leaf();
    if ($depth-- <= 0) return;
    switch (mt_rand(0, 6)) {
        case 0: $guard = new Guard; $guard->magic($depth); break;
        case 1: foreach (items($depth) as $_) if (mt_rand(0, 3) === 0) break; break;
        case 2: try { array_map(function ($n) { step($n); throw new Exception; }, [$depth]); } catch (Exception) {} break;
        case 3:
            $fiber = new Fiber(function () use ($depth) { step($depth); Fiber::suspend(); step($depth); });
            $fiber->start();
            toggle();
            if (mt_rand(0, 1)) $fiber->resume();
            break;
        case 4: eval("step($depth);"); break;
        default: step($depth); step($depth);
    }
}
for ($i = 0; $i < 2000; $i++) step(5);
echo $expected;
', OFF);
$top = $trace->top();
check('calls of leaf()', $top['functions']['leaf']['calls'] === (int) $trace->output, [$top['functions']['leaf'], $trace->output]);
check('nothing is cut', !$top['truncated']);
check('leaf() never has a callee', preg_grep('/leaf;/', array_keys($trace->paths('calls'))) === []);
?>
--EXPECT--
ok: calls of leaf()
ok: nothing is cut
ok: leaf() never has a callee
