--TEST--
exit() and fatal errors leave a profile with the stack that the script died in
--FILE--
<?php
require __DIR__ . '/../trace.inc';

$endings = [
    'exit' => ['exit;', []],
    'exit with a status' => ['exit(3);', []],
    'uncaught' => ['throw $GLOBALS["error"];', []],
    'time limit' => ['for (;;);', ['max_execution_time' => 1]],
    'memory limit' => ['for ($text = "x";;) $text .= $text;', ['memory_limit' => '8M']],
];
foreach ($endings as $name => [$code, $ini]) {
    echo "$name\n";
    $trace = new Trace(WORK . "
        function last() { work(); }
        function inner() { $code }
        function outer() { inner(); }
        \$error = new Error;
        register_shutdown_function('last');
        outer();
    ", $ini + ['display_errors' => 0]);
    $top = $trace->show('/^(?!.*(outer|last))|exit$/')->top();
    echo "status=$trace->status errors={$top['counters']['errors']}\n";
    if ($name === 'time limit') {
        check('the time is where it was spent', $top['functions']['inner']['self_us'] > 500000, $top);
    }
}
?>
--EXPECT--
exit
{main};last calls=1 returns=1
{main};last;work calls=1 returns=1
{main};outer calls=1
{main};outer;inner calls=1
status=0 errors=0
exit with a status
{main};last calls=1 returns=1
{main};last;work calls=1 returns=1
{main};outer calls=1
{main};outer;inner calls=1
status=3 errors=1
uncaught
{main};last calls=1 returns=1
{main};last;work calls=1 returns=1
{main};outer calls=1 throws=1
{main};outer;inner calls=1 throws=1
status=255 errors=1
time limit
{main};last calls=1 returns=1
{main};last;work calls=1 returns=1
{main};outer calls=1
{main};outer;inner calls=1
status=255 errors=1
ok: the time is where it was spent
memory limit
{main};last calls=1 returns=1
{main};last;work calls=1 returns=1
{main};outer calls=1
{main};outer;inner calls=1
status=255 errors=1
