--TEST--
profiler_delta() and profiler_stats() count queries and HTTP calls, whatever is recorded
--EXTENSIONS--
curl
pdo_sqlite
sqlite3
--FILE--
<?php
require __DIR__ . '/../trace.inc';

const CODE = '
function show($cost) { echo json_encode([$cost["queries"], $cost["http_calls"]]), " "; }
$pdo = new PDO("sqlite::memory:");
$pdo->exec("CREATE TABLE t (a)");
$early = $pdo->prepare("SELECT * FROM t");
show(profiler_delta(function () use ($pdo, $early) {
    $early->execute();
    show(profiler_delta(fn () => (new SQLite3(":memory:"))->querySingle("SELECT 1")));
    try { $pdo->query("SELECT wrong"); } catch (PDOException) {}
    $multi = curl_multi_init();
    for ($i = 0; $i < 3; $i++) {
        $handles[] = $curl = curl_init("file://" . __FILE__);
        curl_setopt($curl, CURLOPT_RETURNTRANSFER, true);
        $i === 0 ? curl_exec($curl) : curl_multi_add_handle($multi, $curl);
    }
    do curl_multi_exec($multi, $running); while ($running);
}));
show(profiler_delta(fn () => $pdo->prepare("SELECT 2")));
show(profiler_stats());
profiler_begin("job");
$early->execute();
show(profiler_stats());
';
foreach ([OFF, [], OFF + ['profiler.spans' => 0]] as $ini) {
    echo trim((new Trace(CODE, $ini))->output), "\n";
}
?>
--EXPECT--
[1,0] [3,3] [0,0] [4,3] [1,0]
[1,0] [3,3] [0,0] [4,3] [1,0]
[null,null] [null,null] [null,null] [null,null] [null,null]
