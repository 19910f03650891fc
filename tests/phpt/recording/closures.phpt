--TEST--
A closure is one frame, by its file and line, however often it is made
--FILE--
<?php
require __DIR__ . '/../trace.inc';

(new Trace('
class Both {
    function first() { return fn($n) => $n + 1; }
    function second() { return fn($n) => $n + 2; }
}
$both = new Both;
for ($i = 0; $i < 100000; $i++) $both->first()($i);
$both->second()(1);
$both->second()->call(new Both, 1);
'))->show();
?>
--EXPECT--
{main};Both::first calls=100000 returns=100000
{main};Both::second calls=2 returns=2
{main};Closure::call calls=1 returns=1
{main};Closure::call;{closure:app.php:4} calls=1 returns=1
{main};{closure:app.php:3} calls=100000 returns=100000
{main};{closure:app.php:4} calls=1 returns=1
