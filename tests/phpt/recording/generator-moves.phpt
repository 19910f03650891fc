--TEST--
A generator that delegates can be resumed after its first caller's frame has been overwritten
--FILE--
<?php
require __DIR__ . '/../trace.inc';

(new Trace('
function inner() { while (true) yield 1; }
function outer() { yield from inner(); }
function start($generator, $depth) { $depth ? start($generator, $depth - 1) : $generator->current(); }
function resume($generator, ...$rubbish) { $generator->next(); }
for ($depth = 0; $depth < 20; $depth++) {
    $generator = outer();
    start($generator, $depth);
    resume($generator, ...array_fill(0, 300, 1.5e300));
}
'))->show('/^(?!.*;resume;.*inner$)/');
?>
--EXPECT--
{main};resume;Generator::next;outer;inner resumes=20
