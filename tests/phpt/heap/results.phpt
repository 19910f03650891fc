--TEST--
What a built-in has just made has a holder, at the peak and at memory_limit
--ENV--
USE_ZEND_ALLOC=1
--FILE--
<?php
require __DIR__ . '/heap.inc';

$bodies = [
    '$rows = range(1, $n); return $rows[7] + count($rows);',
    '$text = str_pad("x", 16 * $n); return crc32($text) + crc32($text);',
    'return crc32(str_pad("x", 16 * $n));',
    '$words = preg_split("/,/", str_repeat("word,", $n >> 1)); return $words[7] . count($words);',
];
foreach ($bodies as $body) {
    $script = snapshot_of(
        "function load(\$n) { $body } load(time() > 0 ? 500000 : 1); usleep(1);",
        ['profiler.snapshot_peak' => 1],
    );
    $answer = report($script, 'holders');
    $first = $answer['holders'][0];
    echo $first['name'], $first['bytes'] > 0.8 * $answer['sum'] ? "\n" : " holds little\n";
}

$script = snapshot_of(
    'function load($text) { $words = explode(",", $text); return $words[7] . count($words); }
    load(str_repeat("word,", 250000));',
    ['memory_limit' => '10M', 'profiler.snapshot_peak' => 1],
);
$answer = report($script, 'holders');
echo $answer['labels']['snapshot'], ' ', $answer['holders'][0]['name'], "\n";
?>
--EXPECT--
$rows
$text
{temporary}
$words
memory_limit $words
