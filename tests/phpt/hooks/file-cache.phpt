--TEST--
A file cache that was written without our hooks is not used with them
--FILE--
<?php
require __DIR__ . '/../trace.inc';

$folder = temporary_folder();
file_put_contents("$folder/app.php", '<?php
function leaf() { $GLOBALS["n"] = mt_rand(); }
function branch() { leaf(); }
branch();
');
$ini = ['opcache.enable_cli' => 1, 'opcache.file_cache' => $folder, 'opcache.file_cache_only' => 1];
run_php("$folder/app.php", $ini + ['profiler.tracing' => 0]);
check('the cache is written', glob("$folder/*$folder/app.php.bin") !== []);
foreach (['cold', 'warm'] as $cache) {
    (new Trace("require '$folder/app.php';", $ini))->show('/^(?!.*mt_rand)/');
}
?>
--EXPECTF--
ok: the cache is written
{main};{file:%s/app.php};branch;leaf;mt_rand calls=1 returns=1
{main};{file:%s/app.php};branch;leaf;mt_rand calls=1 returns=1
