--TEST--
Recursion a million deep runs as it does without us, and the cut is marked
--FILE--
<?php
require __DIR__ . '/../trace.inc';

$recurse = WORK . 'function down($n) { return $n === 0 ? 0 : down($n - 1) + 1; } ';
$cases = [
    'plain' => ['echo down(1000000), "\n";', []],
    'in a small fiber' => [
        '(new Fiber(function () { echo down(1000000), "\n"; }))->start();',
        ['fiber.stack_size' => '64K'],
    ],
    'suspending at each level' => [
        'function hop($n) { Fiber::suspend(); return $n === 0 ? 0 : hop($n - 1) + 1; }
        $fiber = new Fiber(function () { echo hop(9000), "\n"; });
        for ($fiber->start(); !$fiber->isTerminated(); $fiber->resume());',
        ['fiber.stack_size' => '64K'],
    ],
];
foreach ($cases as $name => [$code, $ini]) {
    $trace = new Trace("$recurse $code work();", $ini + ['memory_limit' => -1]);
    $top = $trace->top();
    echo "$name: $trace->output";
    check('marked', in_array('too_deep', $top['flags']) && isset($top['functions']['{overflow}']), $top['flags']);
    check('later calls are in place', $trace->callers('work') === ['{main}'], $trace->callers('work'));
}
?>
--EXPECT--
plain: 1000000
ok: marked
ok: later calls are in place
in a small fiber: 1000000
ok: marked
ok: later calls are in place
suspending at each level: 9000
ok: marked
ok: later calls are in place
