<?php
require __DIR__ . '/../trace.inc';

// The script is inside profiler_functions() nearly all the time, and is stopped there.
echo (new Trace('
for ($i = 0; $i < 100; $i++) md5(str_repeat("x", 10000));
$before = profiler_stats()["cpu_ns"];
for ($i = 0; $i < 2000; $i++) eval("function f$i() { \$GLOBALS[1] = 1; } f$i();");
$pid = getmypid();
$shell = popen("for i in 1 2 3 4 5; do sleep 0.02; kill -STOP $pid; sleep 0.05; kill -CONT $pid; done", "r");
for ($end = microtime(true) + 0.4; microtime(true) < $end;) profiler_functions();
pclose($shell);
echo profiler_stats()["cpu_ns"] >= $before ? "never falls" : "falls";
'))->output;
?>
