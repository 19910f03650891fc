--TEST--
Anonymous classes and names that are not UTF-8 get printable, steady names
--FILE--
<?php
require __DIR__ . '/../trace.inc';

$code = 'class Base {}
if (getenv("SHIFT")) eval("new class {};");
(require __DIR__ . "/made.php")->run();
' . "function caf\xe9() { \$GLOBALS['n'] = 1; } caf\xe9();
function naïve() { \$GLOBALS['n'] = 1; } naïve();";
$files = ['made.php' => 'return new class extends Base { function run() { $GLOBALS["n"] = 1; } };'];
foreach (['', 'SHIFT=1'] as $environment) {
    $trace = (new Trace($code, [], $files, $environment))->show('/^(?!.*(run|caf|ve$))/');
}
foreach (['callgrind', 'speedscope', 'xhprof', 'svg'] as $format) {
    check("$format is clean", preg_match('/^[^\x00-\x08]*$/u', $trace->read("export --format $format")) === 1);
}
?>
--EXPECT--
{main};Base@anonymous:made.php:1::run calls=1 returns=1
{main};caf\xe9 calls=1 returns=1
{main};naïve calls=1 returns=1
{main};Base@anonymous:made.php:1::run calls=1 returns=1
{main};caf\xe9 calls=1 returns=1
{main};naïve calls=1 returns=1
ok: callgrind is clean
ok: speedscope is clean
ok: xhprof is clean
ok: svg is clean
