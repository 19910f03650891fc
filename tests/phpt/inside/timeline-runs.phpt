--TEST--
A timeline of 2,000 queries has them all, and the slow one by itself
--FILE--
<?php
require __DIR__ . '/../trace.inc';

$trace = new Trace('
$db = new PDO("sqlite::memory:");
$db->sqliteCreateFunction("nap", fn ($us) => usleep($us));
for ($i = 0; $i < 1000; $i++) {
    $db->query("SELECT nap(" . ($i === 700 ? 400000 : 0) . ")")->fetch();
    $db->query("SELECT 1, $i")->fetch();
}
');
$spans = json_decode($trace->read('top --json --report timeline'), true)['spans'];
$spans = array_filter($spans, fn ($span) => $span['kind'] === 'sql');
$totals = json_decode($trace->read('top --json --report spans'), true)['span_totals']['sql'];
var_dump(array_sum(array_column($spans, 'runs')), count($spans) <= 1026);
var_dump(abs(array_sum(array_column($spans, 'busy_us')) / $totals['total_us'] - 1) < 0.02);
var_dump((bool) array_filter($spans, fn ($span) => $span['runs'] === 1 && $span['wall_us'] >= 399000));
var_dump(array_filter($spans, fn ($span) => $span['busy_us'] > $span['wall_us'] + 1));
?>
--EXPECT--
int(2000)
bool(true)
bool(true)
bool(true)
array(0) {
}
