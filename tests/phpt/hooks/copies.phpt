--TEST--
Code behaves the same on its private copy: static variables, closures, finally, cycles
--FILE--
<?php
require __DIR__ . '/../trace.inc';

$code = WORK . '
class Noisy { function __construct(public $name) {} function __destruct() { echo "$this->name freed\n"; } }
trait Counts { function next() { static $n = 0; work(); return ++$n; } }
class Counter { use Counts; }
function numbers() { try { work(); yield 1; work(); yield 2; } finally { work(); echo "finally\n"; } }
$counter = new Counter;
$count = function () { static $n = 0; work(); return ++$n; };
$items = function () { try { work(); yield 1; yield 2; } finally { echo "closure finally\n"; } };
[$early, $earlyItems] = [numbers(), $items()];
echo $counter->next(), $count(), $early->current(), $earlyItems->current(), "\n";
START;
echo $counter->next(), $count(), (clone $count)(), "\n";
$early->next();
foreach ($items() as $item) unset($earlyItems);
$own = new Noisy("bound value");
(function () use (&$own) { work(); })();
$last = function () use ($own) { work(); $GLOBALS["last"] = $GLOBALS["own"] = null; echo "still running\n"; };
$last();
$running = (function () { work(); yield (new ReflectionGenerator($GLOBALS["running"]))->getFunction(); })();
echo $running->current()->isClosure() ? "a closure\n" : "no closure\n";
(function () {
    $held = new Noisy("cycle");
    $box = new stdClass;
    $box->fiber = new Fiber(function () use ($held, $box) { work(); Fiber::suspend(); });
    $box->fiber->start();
})();
gc_collect_cycles();
STOP;
echo $counter->next(), $count(), "\n";
unset($early);
';
$bare = new Trace(strtr($code, ['START' => '', 'STOP' => '']), OFF);
$traced = new Trace(strtr($code, ['START' => 'profiler_enable()', 'STOP' => 'profiler_disable()']), OFF);
echo $bare->output;
check('the same when traced', $traced->output === $bare->output, $traced->output);
check('every call is seen', ($calls = $traced->top()['functions']['work']['calls']) === 9, $calls);
?>
--EXPECT--
1111
223
closure finally
closure finally
still running
bound value freed
a closure
cycle freed
33
finally
ok: the same when traced
ok: every call is seen
