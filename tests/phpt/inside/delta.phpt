--TEST--
profiler_delta() counts what a block does, and nothing of its own
--ENV--
USE_ZEND_ALLOC=1
--FILE--
<?php
require __DIR__ . '/../trace.inc';

function work(): void { $GLOBALS['worked'] = true; }
function numbers(): Generator { yield 1; yield 2; }
class Magic { public function __call($name, $arguments) { work(); } }

function show(string $name, callable $block, string ...$keys): void
{
    $delta = profiler_delta($block);
    echo $name, ' ', json_encode(array_intersect_key($delta, array_flip($keys))), "\n";
}

function each_case(): void
{
    $empty = profiler_delta(function () {});
    echo 'empty ', json_encode(array_keys(array_diff(array_slice($empty, 2), [0]))), "\n";
    show('calls', function () {
        for ($i = 0; $i < 1000; $i++) {
            work();
        }
        array_map('work', [1, 2]);
        foreach (numbers() as $number);
        (new Magic())->missing();
    }, 'user_calls', 'internal_calls');
    show('internal block', 'time', 'user_calls', 'internal_calls');
    show('magic block', [new Magic(), 'missing'], 'user_calls');
    show('objects', fn () => [new stdClass(), new stdClass()], 'objects');
    show('exceptions', function () {
        try { throw new Exception(); } catch (Exception) {}
        try { intdiv(1, (int) !$GLOBALS['worked']); } catch (Error) {}
    }, 'exceptions', 'objects');
    show('nested', function () {
        work();
        $GLOBALS['inner'] = profiler_delta(function () { work(); work(); })['user_calls'];
    }, 'user_calls');
    show('around', fn () => profiler_delta('time'), 'allocations', 'internal_calls');
    echo $GLOBALS['inner'], "\n";
}

echo implode(' ', array_keys(profiler_delta('work'))), "\n";
$inner = 0;
each_case();
profiler_output('/dev/null');
profiler_enable();
each_case();
profiler_disable();

$size = random_int(100000, 100000);
$grown = profiler_delta(function () use ($size) {
    for ($text = '', $i = 0; $i < $size; $i++) {
        $text .= 'x';
    }
});
$sized = profiler_delta(function () use ($size) {
    for ($text = str_repeat(' ', $size), $i = 0; $i < $size; $i++) {
        $text[$i] = 'x';
    }
});
check('growing reallocates', $grown['reallocations'] > 1000, $grown);
check('a sized string does not', $sized['reallocations'] === 0 && $sized['allocations'] === 1
    && $sized['frees'] === 1 && $sized['memory_bytes'] === 0, $sized);
check('its bytes are the peak', $sized['allocated_bytes'] === $sized['peak_bytes']
    && $sized['peak_bytes'] >= $size && $sized['peak_bytes'] < $size + 8192, $sized);

$large = str_repeat('x', 80 * $size);
unset($large);
$peak = memory_get_peak_usage();
$outer = profiler_delta(function () use ($size, &$inner, &$seen) {
    $text = str_repeat('x', 10 * $size);
    $text = null;
    $inner = profiler_delta(fn () => str_repeat('x', $size));
    $seen = memory_get_peak_usage();
});
check('peaks nest', $outer['peak_bytes'] >= 10 * $size && $outer['peak_bytes'] < 11 * $size
    && $inner['peak_bytes'] < 2 * $size && $inner['memory_bytes'] >= $size, [$outer, $inner]);
check("the script's peak is kept", $seen === $peak && memory_get_peak_usage() === $peak);

$slept = profiler_delta(fn () => usleep(50000));
check('a sleep is time, not CPU', $slept['time_ns'] >= 49e6 && $slept['cpu_ns'] < 25e6, $slept);

$file = temporary_folder() . '/other.php';
file_put_contents($file, '<?php work();');
show('files', fn () => require $file, 'files', 'user_calls');
gc_collect_cycles();
$collected = profiler_delta(function () {
    $cycle = new stdClass();
    $cycle->self = $cycle;
    unset($cycle);
    gc_collect_cycles();
});
echo $collected['gc_runs'], $collected['gc_collected'], (int) ($collected['gc_ns'] > 0), "\n";
?>
--EXPECT--
time_ns cpu_ns user_calls internal_calls allocations frees reallocations allocated_bytes memory_bytes peak_bytes objects exceptions files gc_runs gc_collected gc_ns queries http_calls
empty []
calls {"user_calls":1005,"internal_calls":1}
internal block {"user_calls":0,"internal_calls":0}
magic block {"user_calls":1}
objects {"objects":2}
exceptions {"objects":0,"exceptions":2}
nested {"user_calls":3}
around {"internal_calls":0,"allocations":0}
2
empty []
calls {"user_calls":1005,"internal_calls":1}
internal block {"user_calls":0,"internal_calls":0}
magic block {"user_calls":1}
objects {"objects":2}
exceptions {"objects":0,"exceptions":2}
nested {"user_calls":3}
around {"internal_calls":0,"allocations":0}
2
ok: growing reallocates
ok: a sized string does not
ok: its bytes are the peak
ok: peaks nest
ok: the script's peak is kept
ok: a sleep is time, not CPU
files {"user_calls":1,"files":1}
111
