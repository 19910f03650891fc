--TEST--
PHP's copies of a function are one frame, and thousands of functions each keep their name
--FILE--
<?php
require __DIR__ . '/../trace.inc';

$code = '
interface Runs { function run(); }
class Base { function run() { $GLOBALS["n"]++; } function items() { yield 1; } }
class Child extends Base implements Runs {}
class Bag extends ArrayObject {}
class Magic { function __call($name, $arguments) { $GLOBALS["n"]++; } }
function plain() { $GLOBALS["n"]++; }
$n = 0;
plain(...)();
plain();
(new Child)->run();
(new Base)->run();
(new Child)->run(...)();
foreach ([(new Base)->items(...)(), (new Child)->items()] as $items) $items->current();
foreach (["a", "b", "b"] as $letter) (new Magic)->{str_repeat($letter, 3)}(...)();
(new Bag)->getFlags();
(new ArrayObject)->getFlags();
for ($i = 1; $i <= 3000; $i++) {
    eval("function f$i() { \$GLOBALS[\"n\"]++; }");
    for ($call = 0; $call <= $i % 3; $call++) "f$i"();
}
$calls = array_map(fn ($row) => $row["calls"], profiler_functions());
foreach (["plain", "Base::run", "Base::items", "ArrayObject::getFlags"] as $name) {
    echo "$name $calls[$name]\n";
}
$magic = preg_grep("/^Magic::/", array_keys($calls));
sort($magic);
echo implode(" ", $magic), "\n", count(array_filter(range(1, 3000), fn ($i) => $calls["f$i"] === $i % 3 + 1)), " right\n";
';
echo (new Trace($code))->output;
?>
--EXPECT--
plain 2
Base::run 3
Base::items 2
ArrayObject::getFlags 2
Magic::__call Magic::{closure}
3000 right
