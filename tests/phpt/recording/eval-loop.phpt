--TEST--
Code that is freed never lends its name, and leaves no copies
--FILE--
<?php
require __DIR__ . '/../trace.inc';

$trace = (new Trace('
for ($i = 0; $i < 40000; $i++) {
    $closure = eval(str_repeat("\n", $i % 2) . "return function () { \$GLOBALS[\"n\"] = 1; };");
    $closure();
    unset($closure);
}
', ['profiler.max_frames' => 16]))->show();
check('it all fitted', !$trace->top()['truncated']);
?>
--EXPECT--
{main};str_repeat calls=40000 returns=40000
{main};{closure:app.php(3) : eval()'d code:1} calls=20000 returns=20000
{main};{closure:app.php(3) : eval()'d code:2} calls=20000 returns=20000
{main};{file:app.php(3) : eval()'d code} calls=40000 returns=40000
ok: it all fitted
