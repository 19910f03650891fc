--TEST--
The same code in two release folders has the same frame names
--FILE--
<?php
require __DIR__ . '/../trace.inc';

$site = temporary_folder();
foreach ([41, 42] as $release) {
    mkdir("$site/releases/$release/public", recursive: true);
    mkdir("$site/releases/$release/src");
    file_put_contents("$site/releases/$release/public/index.php", '<?php require __DIR__ . "/../src/run.php";');
    file_put_contents("$site/releases/$release/src/run.php", '<?php (function () { echo ""; $GLOBALS["n"] = 1; })();');
    @unlink("$site/current");
    symlink("$site/releases/$release", "$site/current");
    foreach (['', "$site/current"] as $root) {
        $ini = ['profiler.enabled' => 1, 'profiler.output' => "$site/out", 'profiler.root' => $root];
        run_php("$site/current/public/index.php", $ini);
        preg_match_all('/^cmd: .*|\{(closure|file).*/m', file_get_contents("$site/out"), $names);
        echo implode(' ', $names[0]), "\n";
    }
}
?>
--EXPECT--
cmd: public/index.php {closure:src/run.php:1} {file:src/run.php}
cmd: public/index.php {closure:src/run.php:1} {file:src/run.php}
cmd: public/index.php {closure:src/run.php:1} {file:src/run.php}
cmd: public/index.php {closure:src/run.php:1} {file:src/run.php}
