--TEST--
A sample in a loop that the JIT has compiled changes no result
--FILE--
<?php
require __DIR__ . '/../trace.inc';

const SCRIPT = '
set_error_handler(fn ($type, $message) => exit($message));
function sum(int $n) { for ($sum = $i = 0; $i < $n; $i++) $sum += $i & 7; return $sum; }
function matching(array $items, array $wanted) {
    $found = 0;
    foreach ($items as $item) {
        $same = 0;
        foreach ($wanted as $key => $value) {
            if (isset($item->{$key}) && $value == $item->{$key}) $same++;
        }
        if ($same === count($wanted)) $found++;
    }
    return $found;
}
$items = [(object) ["a" => true], (object) ["a" => true], (object) ["a" => false]];
for ($wrong = $i = 0; $i < 1000000; $i++) $wrong += matching($items, ["a" => true]) !== 2;
for ($i = 0; $i < 50; $i++) $wrong += sum(400000) !== 1400000;
echo "$wrong wrong";
';
foreach (['tracing', 'function'] as $jit) {
    echo "$jit: ", (new Trace(SCRIPT, [
        'profiler.tracing' => 0, 'profiler.sample_ms' => 0.1, 'opcache.enable_cli' => 1,
        'opcache.file_update_protection' => 0, 'opcache.jit' => $jit, 'opcache.jit_buffer_size' => '16M',
    ]))->output;
}
?>
--EXPECT--
tracing: 0 wrong
function: 0 wrong
