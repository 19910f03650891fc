--TEST--
A trace says that it ran in the interpreter only if the JIT was on
--FILE--
<?php
require __DIR__ . '/../trace.inc';

$jit = ['opcache.enable_cli' => 1, 'opcache.jit' => 'tracing', 'opcache.jit_buffer_size' => '16M'];
foreach ([
    'on' => [],
    'off' => ['opcache.jit' => 'off'],
    'no buffer' => ['opcache.jit_buffer_size' => 0],
    'no opcache' => ['opcache.enable_cli' => 0],
    'sampled' => ['profiler.tracing' => 0],
] as $case => $ini) {
    $top = (new Trace(WORK . 'work();', $ini + $jit))->top();
    $says = [in_array('interpreted', $top['flags']), str_contains(implode($top['notes']), 'interpreter')];
    echo "$case: ", json_encode($says), "\n";
}
?>
--EXPECT--
on: [true,true]
off: [false,false]
no buffer: [false,false]
no opcache: [false,false]
sampled: [false,false]
