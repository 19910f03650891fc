--TEST--
Compiling and garbage collection have frames of their own
--FILE--
<?php
require __DIR__ . '/../trace.inc';

(new Trace(WORK . '
class Loop { public $self; function __destruct() { work(); } }
function load() { require __DIR__ . "/part.php"; }
function litter() { $loop = new Loop; $loop->self = $loop; }
load();
litter();
gc_collect_cycles();
', [], ['part.php' => 'work();']))->show('/^$/');
?>
--EXPECT--
{main} calls=1 returns=1
{main};gc_collect_cycles calls=1 returns=1
{main};gc_collect_cycles;{gc} calls=1 returns=1
{main};gc_collect_cycles;{gc};Loop::__destruct calls=1 returns=1
{main};gc_collect_cycles;{gc};Loop::__destruct;work calls=1 returns=1
{main};litter calls=1 returns=1
{main};load calls=1 returns=1
{main};load;{compile} calls=1 returns=1
{main};load;{file:part.php} calls=1 returns=1
{main};load;{file:part.php};work calls=1 returns=1
{main};{compile} calls=1 returns=1
