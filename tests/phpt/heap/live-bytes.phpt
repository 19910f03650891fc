--TEST--
A trace with profiler.allocations has the bytes that each call made and that are still alive
--ENV--
USE_ZEND_ALLOC=1
--FILE--
<?php
require __DIR__ . '/../trace.inc';

$trace = new Trace('
    final class Log { public static $lines = []; }
    function innocent($i) { return "$i" . $GLOBALS["padding"] . $GLOBALS["padding"]; }
    function build($i) { return [$i, "$i" . $GLOBALS["padding"]]; }
    function leak($i) { Log::$lines[] = build($i); }
    function job($i) { $GLOBALS["size"] = strlen(innocent($i)); leak($i); }
    $padding = str_repeat("x", 3000);
    $before = memory_get_usage();
    for ($i = 0; $i < 5000; $i++) job($i);
    echo memory_get_usage() - $before;', ['profiler.allocations' => 1]);
$functions = $trace->top()['functions'];
$live = fn($name) => $functions[$name]['total_live_bytes'];
echo 'innocent keeps ', $live('innocent'), "\n";
echo 'innocent nets over 20 MB: ', json_encode($functions['innocent']['total_bytes'] > 20e6), "\n";
echo 'leak keeps what the script grew by: ', json_encode(abs($live('leak') - (int) $trace->output) < 5000), "\n";
echo 'build made nearly all of it: ', json_encode($live('build') > 0.98 * $live('leak')), "\n";
?>
--EXPECT--
innocent keeps 0
innocent nets over 20 MB: true
leak keeps what the script grew by: true
build made nearly all of it: true
