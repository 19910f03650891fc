--TEST--
Profiler\Blocks says what is wrong
--FILE--
<?php
use Profiler\Blocks;

$blocks = new Blocks();
$blocks->begin('done');
$blocks->end('done');
foreach ([
    fn () => $blocks->begin(''),
    fn () => $blocks->end('never'),
    fn () => $blocks->end('done'),
    fn () => $blocks->average('never'),
    fn () => $blocks->total('done', 'hours'),
    fn () => $blocks->summary(''),
    fn () => array_map($blocks->begin(...), range(1, 1024)),
    fn () => new Blocks(-1),
    fn () => new Blocks(period: 0),
    fn () => new Blocks(unit: 'MS'),
    fn () => $blocks->__construct(),
    fn () => clone $blocks,
    fn () => serialize($blocks),
] as $mistake) {
    try {
        $mistake();
    } catch (Throwable $error) {
        echo $error::class, ': ', str_replace('Profiler\Blocks::', '', $error->getMessage()), "\n";
    }
}
(new Blocks(output: __DIR__ . '/no/such/folder'))->endCycle();
?>
--EXPECTF--
ValueError: begin(): Argument #1 ($name) must not be empty
ValueError: end(): Argument #1 ($name) must be a block that has begun, and "never" never has
ValueError: end(): Argument #1 ($name) must be an open block, and "done" has ended
ValueError: average(): Argument #1 ($name) must be a block that has begun, and "never" never has
ValueError: total(): Argument #2 ($unit) must be "s", "ms", "us" or "percent"
ValueError: summary(): Argument #1 ($unit) must be "s", "ms", "us" or "percent"
ValueError: begin(): Argument #1 ($name) must be one of at most 1024 names
ValueError: __construct(): Argument #1 ($smoothing) must be finite, and 0 or more
ValueError: __construct(): Argument #3 ($period) must be 1 or more
ValueError: __construct(): Argument #4 ($unit) must be "s", "ms", "us" or "percent"
Error: Profiler\Blocks has been constructed already
Error: Trying to clone an uncloneable object of class Profiler\Blocks
Exception: Serialization of 'Profiler\Blocks' is not allowed

Warning: %s/no/such/folder): Failed to open stream: No such file or directory in %s
