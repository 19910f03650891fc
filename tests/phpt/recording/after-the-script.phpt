--TEST--
Shutdown functions and destructors are under the one root
--FILE--
<?php
require __DIR__ . '/../trace.inc';

(new Trace(WORK . '
class Lock { function __destruct() { work(); } }
function last() { work(); }
register_shutdown_function("last");
$lock = new Lock;
'))->show();

echo "of a local variable\n";
$top = (new Trace(WORK . '
class Lock { function __destruct() { work(); } }
function scoped() { $lock = new Lock; }
function outer() { scoped(); scoped(); }
outer();
'))->top();
foreach (['outer', 'scoped', 'Lock::__destruct', 'work'] as $name) {
    echo "$name calls={$top['functions'][$name]['calls']} returns={$top['functions'][$name]['returns']}\n";
}
?>
--EXPECT--
{main};Lock::__destruct calls=1 returns=1
{main};Lock::__destruct;work calls=1 returns=1
{main};last calls=1 returns=1
{main};last;work calls=1 returns=1
{main};register_shutdown_function calls=1 returns=1
of a local variable
outer calls=1 returns=1
scoped calls=2 returns=2
Lock::__destruct calls=2 returns=2
work calls=2 returns=2
