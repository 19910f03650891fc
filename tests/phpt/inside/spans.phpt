--TEST--
Spans allocate nothing, and are kept only while tracing is on
--EXTENSIONS--
pdo_sqlite
sqlite3
--ENV--
USE_ZEND_ALLOC=1
--FILE--
<?php
require __DIR__ . '/../trace.inc';

const CODE = '
$pdo = method_exists("PDO", "connect") ? PDO::connect("sqlite::memory:") : new PDO("sqlite::memory:");
$db = new SQLite3(":memory:");
$early = $db->prepare("SELECT 1 AS early");
$pdo->exec("SELECT 1 AS untraced");
profiler_enable();
$early->execute();
echo profiler_delta(function () use ($pdo, $db) {
    $pdo->prepare("SELECT ? AS one")->execute([1]);
    $db->prepare("SELECT 2 AS two")->execute();
})["allocations"];
profiler_disable();
$pdo->exec("SELECT 1 AS untraced");
';
$trace = new Trace(CODE, OFF);
check('as many allocations as without', $trace->output === (new Trace(CODE, OFF + ['profiler.spans' => 0]))->output);
$texts = array_column(json_decode($trace->read('top --json --report spans'), true)['spans'], 'text');
sort($texts);
echo implode("\n", $texts), "\n";
?>
--EXPECT--
ok: as many allocations as without
SELECT ? AS one
SELECT ? AS two
{prepared statement}
