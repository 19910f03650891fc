--TEST--
Freed memory is negative in our views, and zero only in callgrind
--FILE--
<?php
require __DIR__ . '/../trace.inc';

$code = '
function take() { $GLOBALS["kept"] = $GLOBALS["seed"] . $GLOBALS["seed"]; }
function give() { $GLOBALS["kept"] = null; }
$kept = null;
$seed = str_repeat("x", 500000 * $argc);
take();
give();
';
// PHP's own allocator keeps the count, so it is used even under a sanitizer.
$trace = new Trace($code, [], [], 'USE_ZEND_ALLOC=1');
['take' => $take, 'give' => $give] = $trace->top()['functions'];
check('taken', $take['self_bytes'] >= 1000000 && $take['self_bytes'] < 1010000, $take);
check('given back', $give['self_bytes'] === -$take['self_bytes'], $give);
check('nothing negative in callgrind', !preg_match('/ -\d/', $trace->read('export --format callgrind')));

$trace = new Trace($code, ['profiler.memory' => 0]);
check('not recorded with profiler.memory=0', $trace->top()['functions']['take']['self_bytes'] === null);
echo preg_replace('/.*^(events:[^\n]*).*/ms', '$1', $trace->read('export --format callgrind')), "\n";
?>
--EXPECT--
ok: taken
ok: given back
ok: nothing negative in callgrind
ok: not recorded with profiler.memory=0
events: Time_(10ns) CPU_(10ns)
