--TEST--
With profiler.finish_on_signal a killed script leaves its profile, and still dies of the signal
--FILE--
<?php
require __DIR__ . '/../trace.inc';

$code = '
function stuck() { exec("kill -TERM " . getmypid()); sleep(60); echo "survived\n"; }
stuck();
';
$trace = new Trace($code, ['profiler.finish_on_signal' => 1], [], 'exec');
$top = $trace->top();
echo $trace->output, "status=$trace->status errors={$top['counters']['errors']}\n";
echo "stuck() calls={$top['functions']['stuck']['calls']} returns={$top['functions']['stuck']['returns']}\n";

$trace = new Trace($code, [], [], 'exec');
check('by default no signal is caught', $trace->status === 15 && !file_exists($trace->file), $trace);
?>
--EXPECT--
status=15 errors=1
stuck() calls=1 returns=0
ok: by default no signal is caught
