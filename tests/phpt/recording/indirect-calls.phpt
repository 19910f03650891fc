--TEST--
The real callee of __call, __invoke, call_user_func and usort is named
--FILE--
<?php
require __DIR__ . '/../trace.inc';

(new Trace(WORK . '
class Magic {
    function __call($name, $arguments) { work(); }
    static function __callStatic($name, $arguments) { work(); }
}
function compare($a, $b) { return $a <=> $b; }
(new Magic)->anything();
Magic::something();
$closure = function () { work(); };
$closure->__invoke();
$call = "call_user_func";
$call("work");
$list = [2, 1];
usort($list, "compare");
$first_class = work(...);
$first_class();
work();
'))->show();
?>
--EXPECT--
{main};Magic::__call calls=1 returns=1
{main};Magic::__call;work calls=1 returns=1
{main};Magic::__callStatic calls=1 returns=1
{main};Magic::__callStatic;work calls=1 returns=1
{main};call_user_func calls=1 returns=1
{main};call_user_func;work calls=1 returns=1
{main};usort calls=1 returns=1
{main};usort;compare calls=1 returns=1
{main};work calls=2 returns=2
{main};{closure:app.php:9} calls=1 returns=1
{main};{closure:app.php:9};work calls=1 returns=1
