--TEST--
Recursion through an internal function fits a small C stack, and a fatal error there is survived
--FILE--
<?php
require __DIR__ . '/../trace.inc';

echo (new Trace('
function down($n) { return $n === 0 ? 0 : down($n - 1) + 1; }
function mapped($n) { return $n === 0 ? down(50000) : array_map("mapped", [$n - 1])[0] + 1; }
echo mapped(200), "\n";
', [], [], 'ulimit -s 1024;'))->output;

$trace = new Trace(WORK . '
function last() { work(); }
function down($n) { if ($n === 0) str_repeat("x", 1 << 30); else down($n - 1); }
register_shutdown_function("last");
down(20000);
', ['memory_limit' => '64M', 'display_errors' => 0, 'opcache.optimization_level' => 0], [], 'USE_ZEND_ALLOC=1');
echo 'last() was called by ', implode($trace->callers('last')), "\n";
?>
--EXPECT--
50200
last() was called by {main}
