--TEST--
Enable, disable, enable gives one profile with none of the time between
--FILE--
<?php
require __DIR__ . '/../trace.inc';

$trace = (new Trace(WORK . '
function stretch() { profiler_enable(); work(); profiler_disable(); }
stretch();
usleep(600000);
work();
stretch();
', OFF))->show();
check('the pause is left out', $trace->top()['sum'] < 300000, $trace->top()['sum']);
?>
--EXPECT--
{main};stretch;work calls=2 returns=2
ok: the pause is left out
