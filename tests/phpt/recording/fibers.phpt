--TEST--
Fibers keep their own stacks, and a suspended one gains no time
--FILE--
<?php
require __DIR__ . '/../trace.inc';

$trace = (new Trace(WORK . '
function pause() { Fiber::suspend(); work(); }
function left() { pause(); }
function right() { pause(); pause(); }
function drive(Fiber $fiber) { $fiber->resume(); }
$fibers = [new Fiber("left"), new Fiber("right")];
foreach ($fibers as $fiber) $fiber->start();
usleep(600000);
foreach ($fibers as $fiber) drive($fiber);
work();
'))->show('/^(?!.*(left|right|work))/');
check('no time while suspended', $trace->top()['functions']['pause']['total_us'] < 300000);
?>
--EXPECT--
{main};Fiber::start;left calls=1
{main};Fiber::start;left;pause calls=1
{main};Fiber::start;left;pause;Fiber::suspend calls=1
{main};Fiber::start;right calls=1
{main};Fiber::start;right;pause calls=1
{main};Fiber::start;right;pause;Fiber::suspend calls=1
{main};drive;Fiber::resume;left returns=1
{main};drive;Fiber::resume;left;pause returns=1
{main};drive;Fiber::resume;left;pause;Fiber::suspend returns=1
{main};drive;Fiber::resume;left;pause;work calls=1 returns=1
{main};drive;Fiber::resume;right;pause calls=1 returns=1
{main};drive;Fiber::resume;right;pause;Fiber::suspend calls=1 returns=1
{main};drive;Fiber::resume;right;pause;work calls=1 returns=1
{main};work calls=1 returns=1
ok: no time while suspended
