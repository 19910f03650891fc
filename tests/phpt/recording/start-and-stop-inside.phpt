--TEST--
Tracing that starts in one function and stops in another hangs under the true stack
--FILE--
<?php
require __DIR__ . '/../trace.inc';

echo "deeper\n";
(new Trace(WORK . '
function start() { profiler_enable(); work(); }
function stop() { work(); profiler_disable(); work(); }
function down() { stop(); work(); }
function outer() { start(); work(); down(); }
outer();
', OFF))->show();

echo "shallower\n";
(new Trace(WORK . '
function start() { profiler_enable(); }
function inner() { start(); work(); }
function outer() { inner(); work(); }
outer();
work();
profiler_disable();
work();
', OFF))->show();
?>
--EXPECT--
deeper
{main};outer;down calls=1
{main};outer;down;stop calls=1
{main};outer;down;stop;work calls=1 returns=1
{main};outer;start;work calls=1 returns=1
{main};outer;work calls=1 returns=1
shallower
{main};outer;inner;work calls=1 returns=1
{main};outer;work calls=1 returns=1
{main};work calls=1 returns=1
