--TEST--
profiler_enable() and profiler_disable() warn when they change nothing
--FILE--
<?php
require __DIR__ . '/../trace.inc';

echo (new Trace('profiler_enable(); profiler_disable(); profiler_disable();'))->output;
$trace = new Trace('profiler_enable(); profiler_enable();', OFF);
echo $trace->output;
$trace = new Trace('echo "idle\n";', OFF);
check('no file unless traced', $trace->output === "idle\n" && !file_exists($trace->file));
echo (new Trace('profiler_enable(); profiler_disable(); echo "quiet\n";', OFF + ['profiler.trace_one_in' => 1]))->output;
?>
--EXPECTF--
Warning: profiler_enable(): the profiler is already enabled in %s/app.php on line 1

Warning: profiler_disable(): the profiler is not enabled in %s/app.php on line 1

Warning: profiler_enable(): the profiler is already enabled in %s/app.php on line 1
ok: no file unless traced
quiet
