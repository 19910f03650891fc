--TEST--
Preloaded code is traced in full
--FILE--
<?php
require __DIR__ . '/../trace.inc';

$folder = temporary_folder();
file_put_contents("$folder/preload.php", '<?php
function leaf() { $GLOBALS["n"] = mt_rand(); }
function preloaded() { leaf(); }
');
(new Trace('profiler_enable(); preloaded();', OFF + [
    'opcache.enable_cli' => 1,
    'opcache.preload' => "$folder/preload.php",
    'opcache.preload_user' => exec('id -un'),
]))->show();
?>
--EXPECT--
{main};preloaded calls=1 returns=1
{main};preloaded;leaf calls=1 returns=1
{main};preloaded;leaf;mt_rand calls=1 returns=1
