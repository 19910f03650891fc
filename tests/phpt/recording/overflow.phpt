--TEST--
With more paths than fit, totals stay right and the profile says what to raise
--FILE--
<?php
require __DIR__ . '/../trace.inc';

$code = '';
for ($i = 0; $i < 100; $i++) {
    $code .= "function f$i() { usleep(1000); } ";
}
$code .= 'function all() { for ($i = 0; $i < 100; $i++) ("f$i")(); } all(); all();';
$trace = new Trace($code, ['profiler.max_frames' => 16]);
$top = $trace->top();
$functions = $top['functions'];
echo $trace->output;
check('marked', $top['truncated'] && $functions['{overflow}']['calls'] > 0);
check('the setting is named', str_contains(implode($top['notes']), 'profiler.max_frames'), $top['notes']);
check('every call is counted', array_sum(array_column($functions, 'calls')) - $functions['{compile}']['calls'] === 403, $functions);
check('the caller has all its time', $functions['all']['total_us'] >= 200000, $functions['all']);
check('a path that fitted is exact', $functions['f0']['calls'] === 2);
?>
--EXPECT--
profiler: some call paths did not fit and are shown as {overflow}; raise profiler.max_frames
ok: marked
ok: the setting is named
ok: every call is counted
ok: the caller has all its time
ok: a path that fitted is exact
