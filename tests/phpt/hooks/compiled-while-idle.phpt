--TEST--
Code that was compiled while nothing was traced is traced in full
--FILE--
<?php
require __DIR__ . '/../trace.inc';

$code = '
if (ini_get("opcache.enable_cli")) opcache_compile_file(__DIR__ . "/cached.php");
require_once __DIR__ . "/cached.php";
eval(\'function evaluated() { leaf(); }\');
profiler_enable();
cached();
evaluated();
';
$files = ['cached.php' => 'if (true) {
    function leaf() { $GLOBALS["n"] = mt_rand(); }
    function cached() { leaf(); }
}'];
(new Trace($code, OFF, $files))->show();
?>
--EXPECT--
{main};cached calls=1 returns=1
{main};cached;leaf calls=1 returns=1
{main};cached;leaf;mt_rand calls=1 returns=1
{main};evaluated calls=1 returns=1
{main};evaluated;leaf calls=1 returns=1
{main};evaluated;leaf;mt_rand calls=1 returns=1
