--TEST--
profiler_reset() forgets what was recorded, and goes on
--FILE--
<?php
require __DIR__ . '/../trace.inc';

(new Trace(WORK . '
function early() { work(); }
function running() { early(); profiler_reset(); work(); }
running();
work();
'))->show();
?>
--EXPECT--
{main};running;work calls=1 returns=1
{main};work calls=1 returns=1
