--TEST--
Switching tracing while a generator is being made neither frees nor leaks its object
--FILE--
<?php
require __DIR__ . '/../trace.inc';

foreach (['profiler_disable' => 1, 'profiler_enable' => 0] as $switch => $enabled) {
    echo "$switch\n";
    (new Trace(WORK . "
        class Toggle { function __construct() { $switch(); } }" . '
        class Source {
            public $name = "alive";
            function items($toggle = new Toggle) { yield $this->name; }
            function __destruct() { echo "destroyed\n"; }
        }
        $items = (new Source)->items();
        echo $items->current(), "\n";
        unset($items);
        echo "after\n";
        work();
    ', ['profiler.enabled' => $enabled]))->show('/^(?!.*work)/');
}

echo "through __call\n";
echo (new Trace('
class Toggle { function __construct() { profiler_disable(); } }
class Source {
    public $name = "alive";
    function __call($name, $arguments) { new Toggle; yield $this->name; }
    function __destruct() { echo "destroyed\n"; }
}
$items = (new Source)->items();
echo $items->current(), "\n";
unset($items);
echo "after\n";
'))->output;
?>
--EXPECT--
profiler_disable
alive
destroyed
after
profiler_enable
alive
destroyed
after
{main};work calls=1 returns=1
through __call
alive
destroyed
after
