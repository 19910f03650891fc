--TEST--
A sleep has its wall time and no CPU time
--FILE--
<?php
require __DIR__ . '/../trace.inc';

$trace = new Trace('
function rest() { usleep(200000); }
function spin() { for ($i = 0; $i < 5000000; $i++); }
function cpu_us() { $usage = getrusage(); return ($usage["ru_utime.tv_sec"] + $usage["ru_stime.tv_sec"]) * 1e6 + $usage["ru_utime.tv_usec"] + $usage["ru_stime.tv_usec"]; }
$start = hrtime(true);
rest();
$wall_us = (hrtime(true) - $start) / 1000;
$start = cpu_us();
for ($n = 0; $n < 10; $n++) spin();
echo json_encode([$wall_us, cpu_us() - $start]);
');
[$wall_us, $cpu_us] = json_decode($trace->output);
['usleep' => $sleep, 'spin' => $spin] = $trace->top()['functions'];
check('wall time of the sleep', $sleep['self_us'] >= 199900 && $sleep['self_us'] <= $wall_us + 100, [$sleep, $wall_us]);
check('CPU time of the sleep', $sleep['self_cpu_us'] < 5000, $sleep);
check('CPU time of a loop', abs($spin['self_cpu_us'] - $cpu_us) < 0.1 * $cpu_us + 2000, [$spin, $cpu_us]);
?>
--EXPECT--
ok: wall time of the sleep
ok: CPU time of the sleep
ok: CPU time of a loop
