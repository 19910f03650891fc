--TEST--
With profiler.tracing=0 a request for a trace gets a sample
--FILE--
<?php
require __DIR__ . '/../trace.inc';

$top = (new Trace('function rest() { usleep(100000); } rest();', ['profiler.tracing' => 0, 'profiler.sample_ms' => 1]))->top();
echo $top['kind'], "\n";
check('the time is there', $top['functions']['rest']['total_us'] >= 50000, $top);
?>
--EXPECT--
sample
ok: the time is there
