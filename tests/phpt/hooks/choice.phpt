--TEST--
Hooks are set on demand with or without the JIT, which is never switched off
--FILE--
<?php
require __DIR__ . '/../trace.inc';

$folder = temporary_folder();
file_put_contents("$folder/info.php", '<?php
ob_start();
(new ReflectionExtension("profiler"))->info();
preg_match("/Call hooks => (.+)/", ob_get_clean(), $match);
echo $match[1], (@opcache_get_status()["jit"]["on"] ?? false) ? ", JIT on" : "";
');
$jit = ['opcache.enable_cli' => 1, 'opcache.jit' => 'tracing', 'opcache.jit_buffer_size' => '16M'];
$cases = [
    'JIT' => $jit,
    'JIT, while tracing' => ['profiler.enabled' => 1, 'profiler.output' => '/dev/null'] + $jit,
    'JIT off, with a buffer' => ['opcache.jit' => 'off'] + $jit,
    'no opcache for the CLI' => ['opcache.enable_cli' => 0] + $jit,
    'tracing off' => ['profiler.tracing' => 0] + $jit,
];
foreach ($cases as $name => $ini) {
    echo "$name: ", run_php("$folder/info.php", $ini)[0];
}
?>
--EXPECT--
JIT: on demand, JIT on
JIT, while tracing: on demand, JIT on
JIT off, with a buffer: on demand
no opcache for the CLI: on demand
tracing off: none, JIT on
