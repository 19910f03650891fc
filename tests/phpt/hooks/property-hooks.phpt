--TEST--
Property hooks and their calls are counted, also where PHP has learnt to call them directly
--FILE--
<?php
require __DIR__ . '/../trace.inc';

$members = PHP_VERSION_ID >= 80400
    ? 'public int $left { get { left(); return 1; } }
       public int $right { get { right(); right(); return 2; } }'
    : 'function __get($name) { $name(); if ($name === "right") right(); return 1; }';
$trace = new Trace('
function left() { $GLOBALS["n"] = 1; }
function right() { $GLOBALS["n"] = 2; }
class Item { ' . $members . ' }
function read(Item $item) { return $item->left + $item->right; }
$item = new Item;
read($item);
profiler_enable();
for ($i = 0; $i < 10; $i++) read($item);
', OFF);
$trace->show('/^(?!.*;(left|right)$)/');
?>
--EXPECTREGEX--
\{main\};read;Item::(\$left::get|__get);left calls=10 returns=10
\{main\};read;Item::(\$right::get|__get);right calls=20 returns=20
