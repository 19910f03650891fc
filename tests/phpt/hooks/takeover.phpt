--TEST--
Wherever a trace starts, the calls that were running go on traced; a worker's stack does not grow
--FILE--
<?php
require __DIR__ . '/../trace.inc';

const AFTER = '$n = mt_rand(); work(); $s = trim("$n "); try { throw new Exception; } catch (Exception) { work(); }';
foreach ([
    'the script' => 'profiler_enable();',
    'a file' => 'require __DIR__ . "/start.php";',
    'a callback' => 'array_map(fn () => profiler_enable(), [1]);',
    'array_map itself' => 'call_user_func_array("call_user_func", ["profiler_enable"]);',
    'a generator' => 'foreach ((function () { profiler_enable(); yield; })() as $_);',
    'a fiber' => '(new Fiber(function () { profiler_enable(); Fiber::suspend(); }))->start();',
    'a throwing callback' => 'try { array_map(function () { profiler_enable(); throw new Error; }, [1]); } catch (Error) {}',
    'a constructor' => 'new class { function __construct() { profiler_enable(); } };',
    'a delta' => 'profiler_delta(fn () => profiler_enable());',
] as $place => $start) {
    $code = WORK . "function outer() { $start " . AFTER . ' } outer(); ' . AFTER;
    $rows = (new Trace($code, OFF, ['start.php' => 'profiler_enable();']))->top()['functions'];
    echo "$place: ", implode(' ', array_map(fn ($name) => $rows[$name]['calls'] ?? 0, ['mt_rand', 'work', 'trim'])), "\n";
}
$trace = new Trace(WORK . 'for ($i = 0; $i < 30000; $i++) { profiler_enable(); work(); profiler_disable(); }', OFF);
echo $trace->top()['functions']['work']['calls'], "\n";
?>
--EXPECT--
the script: 2 4 2
a file: 2 4 2
a callback: 2 4 2
array_map itself: 2 4 2
a generator: 2 4 2
a fiber: 2 4 2
a throwing callback: 2 4 2
a constructor: 2 4 2
a delta: 2 4 2
30000
