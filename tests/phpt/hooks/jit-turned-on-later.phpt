--TEST--
A script that turns the JIT on gets right results and right counts
--FILE--
<?php
require __DIR__ . '/../trace.inc';

(new Trace('
function twice($n) { return $n * 2; }
ini_set("opcache.jit", "tracing");
require __DIR__ . "/loop.php";
', ['opcache.enable_cli' => 1, 'opcache.jit' => 'off', 'opcache.jit_buffer_size' => '16M'], [
    'loop.php' => 'for ($sum = $i = 0; $i < 100000; $i++) $sum += twice($i); echo "$sum\n";',
]))->show('/^(?!.*twice)/');
?>
--EXPECT--
9999900000
{main};{file:loop.php};twice calls=100000 returns=100000
