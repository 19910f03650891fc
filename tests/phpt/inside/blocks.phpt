--TEST--
Profiler\Blocks times blocks, averages them by cycle, and writes rows
--ENV--
USE_ZEND_ALLOC=1
--FILE--
<?php
require __DIR__ . '/../trace.inc';

function near(float $a, float $b): bool { return abs($a - $b) <= 1e-6 * max($a, 1); }

function cycle(Profiler\Blocks $blocks, int $us): void
{
    $blocks->begin('a');
    $blocks->begin('b c');
    usleep($us);
    $blocks->end('a');
    $blocks->end('b c');
    $blocks->endCycle();
}

$file = temporary_folder() . '/rows.txt';
$blocks = new Profiler\Blocks(smoothing: 2, output: $file, period: 2, unit: 'us');
cycle($blocks, 20000);
$first = $blocks->total('a');
check('the first cycle seeds the average', $first >= 20000 && near($blocks->average('a'), $first));
cycle($blocks, 1000);
$kept = exp(-1 / 2);
$expected = $kept * $first + (1 - $kept) * ($blocks->total('a') - $first);
check('the next keeps exp(-1/smoothing)', near($blocks->average('a'), $expected));
check('units', near($blocks->total('a', 's') * 1e6, $blocks->total('a')) && near($blocks->total('a', 'ms') * 1e3, $blocks->total('a')));
$share = $blocks->total('a', 'percent');
check('percent', $share >= 100 * $blocks->total('a') / $blocks->elapsed() && $share < 100
    && $blocks->average('a', 'percent') <= 100 && $blocks->elapsed('percent') === 100.0);
check('a row holds the averages', near((float) explode(' ', file($file)[1])[1], $expected));
$blocks->begin("new\n");
cycle($blocks, 0);
cycle($blocks, 0);
check('an open block counts in each cycle', $blocks->average("new\n") > 0);
echo file_get_contents($file), $blocks->summary('ms');
check('timing allocates nothing', profiler_delta(fn () => cycle($blocks, 0) ?? cycle($blocks, 0))['allocations'] === 0);

$plain = new Profiler\Blocks();
cycle($plain, 1000);
$plain->endCycle();
check('no smoothing keeps nothing', $plain->average('a') === 0.0 && $plain->total('a') >= 1);

$trace = new Trace('
function step(Profiler\Blocks $blocks, int $depth) {
    $blocks->begin("step");
    $depth > 0 ? step($blocks, $depth - 1) : usleep(1000);
    $blocks->end("step");
}
$blocks = new Profiler\Blocks();
for ($i = 0; $i < 6; $i++) step($blocks, 2);
');
foreach (json_decode($trace->read('top --json --report spans'), true)['spans'] as $span) {
    echo "$span[kind] $span[text] $span[count] $span[caller] ", json_encode([$span['total_us'] >= 6000, $span['n_plus_one']]), "\n";
}
?>
--EXPECTF--
ok: the first cycle seeds the average
ok: the next keeps exp(-1/smoothing)
ok: units
ok: percent
ok: a row holds the averages
ok: an open block counts in each cycle
# t(s) a(us) b_c(us)
%f %f %f
# t(s) a(us) b_c(us) new\x0a(us)
%f %f %f %f
       total(ms)      average(ms)       runs  block
%w%f%w%f          4  a
%w%f%w%f          4  b c
%w%f%w%f          0  new\x0a
ok: timing allocates nothing
ok: no smoothing keeps nothing
block step 6 step [true,false]
