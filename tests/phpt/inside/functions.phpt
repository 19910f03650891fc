--TEST--
profiler_functions() gives the profile so far, and recording goes on
--ENV--
USE_ZEND_ALLOC=1
--FILE--
<?php
require __DIR__ . '/../trace.inc';

function work(): void { $GLOBALS['worked'] = true; }
function numbers(): Generator { yield 1; yield 2; }
function fails(): void { throw new Exception(); }
function down(int $levels): void { $levels > 0 ? down($levels - 1) : usleep(300000); }
function running(): array { work(); return profiler_functions(); }

function show(array $rows, string ...$names): void
{
    foreach ($names as $name) {
        ['calls' => $calls, 'resumes' => $resumes, 'returns' => $returns, 'throws' => $throws] = $rows[$name];
        echo "$name calls=$calls resumes=$resumes returns=$returns throws=$throws\n";
    }
}

var_dump(profiler_functions());
profiler_output('/dev/null');
profiler_enable();
foreach (numbers() as $number);
try { fails(); } catch (Exception) {}
down(3);
$first = running();
$second = running();
profiler_reset();
work();
profiler_disable();
$third = profiler_functions();

echo implode(' ', array_keys($first['down'])), "\n";
show($first, 'numbers', 'fails', 'down', 'running', 'work');
show($second, 'running', 'work');
show($third, 'work');
echo implode(' ', array_keys(array_diff_key($third, ['work' => 0]))), "\n";
check('rows come by self time', array_column($first, 'share') === array_reverse((function ($shares) {
    sort($shares);
    return $shares;
})(array_column($first, 'share'))));
check('shares add up', abs(array_sum(array_column($first, 'share')) - 1) < 1e-9);
check('recursion counts once', $first['down']['total_us'] >= 299000
    && $first['down']['total_us'] <= $first['{main}']['total_us'], $first['down']);
?>
--EXPECT--
array(0) {
}
name file line share total_share calls resumes returns throws self_us total_us self_cpu_us total_cpu_us self_bytes total_bytes
numbers calls=1 resumes=2 returns=1 throws=0
fails calls=1 resumes=0 returns=0 throws=1
down calls=4 resumes=0 returns=4 throws=0
running calls=1 resumes=0 returns=0 throws=0
work calls=1 resumes=0 returns=1 throws=0
running calls=2 resumes=0 returns=1 throws=0
work calls=2 resumes=0 returns=2 throws=0
work calls=1 resumes=0 returns=1 throws=0
{main}
ok: rows come by self time
ok: shares add up
ok: recursion counts once
