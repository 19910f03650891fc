--TEST--
Tracing that starts and stops under the JIT's code changes no result, and gives the JIT back
--FILE--
<?php
require __DIR__ . '/../trace.inc';

$files = ['switch.php' => 'function flip(bool $on) { $on ? profiler_enable() : profiler_disable(); }'];
$code = '
require __DIR__ . "/switch.php";
mt_srand(3);
[$on, $expected, $sum, $alive] = [false, 0, 0, 0];
function toggle() { if (mt_rand(0, 40) === 0) { $GLOBALS["on"] = !$GLOBALS["on"]; FLIP; } }
function leaf(int $n) { $GLOBALS["expected"] += $GLOBALS["on"]; return $n * 3 % 1001; }
class Box {
    function __construct() { $GLOBALS["alive"]++; }
    function __destruct() { $GLOBALS["alive"]--; toggle(); }
    function __get($name) { toggle(); return leaf(strlen($name)); }
    private function items($n) { toggle(); yield leaf($n); yield leaf($n + 1); }
    function total($n) { $sum = 0; foreach ($this->items($n) as $item) $sum += $item; return $sum; }
}
function step(int $n) {
    $box = new Box;
    $sum = $box->size + leaf($n) + $box->total($n);
    foreach (array_map(function ($m) { toggle(); return leaf($m); }, [$n, 2]) as $item) $sum += $item;
    try { toggle(); if ($n % 7 === 0) throw new Exception; } catch (Exception) { $sum++; } finally { $sum += leaf(1); }
    for ($i = 0; $i < 3; $i++) $sum += leaf($i);
    return $sum;
}
for ($n = 0; $n < 20000; $n++) $sum += step($n) + $alive;
echo $sum, " ", $expected, " ", (int) opcache_get_status(false)["jit"]["on"];
';
$jit = OFF + ['opcache.enable_cli' => 1, 'opcache.file_update_protection' => 0, 'opcache.jit_buffer_size' => '16M'];
$bare = (new Trace(strtr($code, ['FLIP' => '']), ['opcache.jit' => 'tracing'] + $jit, $files))->output;
foreach (['tracing', 'function'] as $mode) {
    $trace = new Trace(strtr($code, ['FLIP' => 'flip($GLOBALS["on"])']), ['opcache.jit' => $mode] + $jit, $files);
    check("$mode: the same result", $trace->output === $bare && str_ends_with($bare, " 1\n"), [$trace->output, $bare]);
    $share = $trace->top()['functions']['leaf']['calls'] / (int) explode(' ', $bare)[1];
    check("$mode: nearly every call is seen, and none twice", $share > 0.97 && $share <= 1, $share);
}
?>
--EXPECT--
ok: tracing: the same result
ok: tracing: nearly every call is seen, and none twice
ok: function: the same result
ok: function: nearly every call is seen, and none twice
