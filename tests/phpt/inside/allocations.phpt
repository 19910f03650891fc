--TEST--
profiler.allocations counts by call path, and memory_limit works as it does without
--ENV--
USE_ZEND_ALLOC=1
--FILE--
<?php
require __DIR__ . '/../trace.inc';

const ON = ['profiler.allocations' => 1, 'fatal_error_backtraces' => 0];

$trace = new Trace('
function make(int $size) { return str_repeat("x", $size); }
function few() { for ($i = 0; $i < 3; $i++) $GLOBALS["text"] = make(100000 + $i); }
function many() { for ($i = 0; $i < 5000; $i++) $GLOBALS["text"] = make(50 + $i % 2); }
few();
many();
', ON);
[$counts, $bytes] = [$trace->paths('allocations'), $trace->paths('allocated_bytes')];
echo $counts['{main};few;make;str_repeat'], ' ', $bytes['{main};few;make;str_repeat'], "\n";
echo $counts['{main};many;make;str_repeat'], "\n";
check('the counter is the sum', $trace->top()['counters']['allocations'] === array_sum($counts));

$trace = new Trace('function grow() { for (;;) $all[] = new stdClass(); } grow();', ON + ['memory_limit' => '8M']);
echo $trace->output;
check('the profile arrives', $trace->paths('allocations')['{main};grow'] > 10000);

// The second list fits only if PHP gathers up the pages that the first left empty.
echo (new Trace('
function fill(int $size) { for ($i = 0; $i < 9e6 / ($size + 64); $i++) $all[] = str_repeat("x", $size + $i % 2); return $all; }
$all = fill(200); $all = null; $all = fill(1000); $all = null;
echo "fitted, ", gc_mem_caches() > 0 ? "and gave pages back" : "";
', ON + ['memory_limit' => '16M']))->output;
?>
--EXPECTF--
3 307200
5000
ok: the counter is the sum

Fatal error: Allowed memory size of 8388608 bytes exhausted%s
ok: the profile arrives
fitted, and gave pages back
