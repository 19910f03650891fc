--TEST--
profiler_delta() survives an exception, a fiber, deep recursion, exit() and a fatal error
--ENV--
USE_ZEND_ALLOC=1
--FILE--
<?php
require __DIR__ . '/../trace.inc';

const AFTERWARDS = WORK . '
register_shutdown_function(function () {
    $delta = profiler_delta(function () { work(); });
    echo "afterwards: $delta[user_calls] call, $delta[allocations] allocations\n";
});
work();
function down(int $levels): int { return $levels === 0 ? 0 : 1 + down($levels - 1); }
';
foreach ([
    'try { profiler_delta(fn () => throw new Exception("caught\n")); }
     catch (Exception $exception) { echo $exception->getMessage(); }',
    'profiler_delta(fn () => profiler_delta(function () { exit("exited\n"); }));',
    'profiler_delta(fn () => profiler_delta(function () { for (;;) $all[] = str_repeat("x", 9999); }));',
    '$fiber = new Fiber(fn () => print(profiler_delta(fn () => Fiber::suspend())["user_calls"] . "\n"));
     $fiber->start();
     profiler_delta(function () use ($fiber) { work(); $fiber->resume(); });',
    '$fiber = new Fiber(fn () => profiler_delta(fn () => Fiber::suspend()));
     $fiber->start();
     str_repeat("x", random_int(1 << 30, 1 << 30))[0];',
    'ini_set("memory_limit", "-1");
     var_dump(in_array(profiler_delta(fn () => down(200000))["user_calls"], [null, 200001], true));',
] as $code) {
    echo preg_replace('/(?<=exhausted).*/', '', ltrim(
        (new Trace(AFTERWARDS . $code, OFF + ['memory_limit' => '16M', 'fatal_error_backtraces' => 0]))->output,
    ));
}
echo (new Trace('echo json_encode(array_keys(profiler_delta("time"), null, true));', OFF + [
    'profiler.tracing' => 0,
]))->output;
?>
--EXPECT--
caught
afterwards: 1 call, 0 allocations
exited
afterwards: 1 call, 0 allocations
Fatal error: Allowed memory size of 16777216 bytes exhausted
afterwards: 1 call, 0 allocations
1
afterwards: 1 call, 0 allocations
Fatal error: Allowed memory size of 16777216 bytes exhausted
afterwards: 1 call, 0 allocations
bool(true)
afterwards: 1 call, 0 allocations
["user_calls","internal_calls"]
