--TEST--
An error handler that runs inside the compiler is traced, and may recurse deeply
--FILE--
<?php
require __DIR__ . '/../trace.inc';

$code = WORK . '
function down($n) { return $n === 0 ? 0 : down($n - 1) + 1; }
function handle() { work(); echo down($GLOBALS["depth"]), "\n"; }
set_error_handler("handle");
eval(\'function late($a = 1, $b) { work(); }\');
late(1, 2);
';
(new Trace('$depth = 0;' . $code))->show('/^(?!.*work)/');
foreach ([0, 1] as $enabled) {
    echo (new Trace('$depth = 300000;' . $code, ['profiler.enabled' => $enabled, 'memory_limit' => -1]))->output;
}
?>
--EXPECT--
0
{main};late;work calls=1 returns=1
{main};{compile};handle;work calls=1 returns=1
300000
300000
