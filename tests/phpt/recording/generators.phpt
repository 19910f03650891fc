--TEST--
A generator is one call and its resumes, and leaves nothing open
--FILE--
<?php
require __DIR__ . '/../trace.inc';

$trace = (new Trace(WORK . '
function three() { yield 1; yield 2; work(); yield 3; }
function inner() { yield 1; work(); yield 2; yield 3; }
function outer() { yield from inner(); }
function fails() { yield 1; throw $GLOBALS["error"]; }
$error = new Error;
foreach (three() as $value);
foreach (outer() as $value) {
    for ($i = 0; $i < 3000000; $i++);
    if ($value === 2) break;
}
try { foreach (fails() as $value); } catch (Error) {}
work();
'))->show('/\{compile\}$|^\{main\}$|Error/');
$functions = $trace->top()['functions'];
check("the loop's body is not the generator's", $functions['outer']['total_cpu_us'] < $functions['{main}']['self_cpu_us'] / 2, $functions);
?>
--EXPECT--
{main};fails calls=1 resumes=1 throws=1
{main};outer calls=1
{main};outer;inner calls=1 resumes=1
{main};outer;inner;work calls=1 returns=1
{main};three calls=1 resumes=3 returns=1
{main};three;work calls=1 returns=1
{main};work calls=1 returns=1
ok: the loop's body is not the generator's
