--TEST--
A snapshot at memory_limit names the holder, whatever allocation failed
--ENV--
USE_ZEND_ALLOC=1
--FILE--
<?php
require __DIR__ . '/heap.inc';

$steps = [
    'Leak::$all[] = $i;',
    'Leak::$all["k$i"] = $i;',
    'Leak::$all[] = str_repeat("x", $i % 5000);',
    'Leak::$all[0] = (Leak::$all[0] ?? "") . str_repeat("x", 50000);',
    'Leak::$all[] = new Leak();',
    'Leak::$all[] = clone new Leak();',
    'Leak::$all[] = (object) ["a" => $i, "b" => [$i]];',
    'Leak::$all[] = function () use ($i) { static $n = [1]; };',
    '($g = numbers($i))->current(); Leak::$all[] = $g;',
    '($f = new Fiber(fn() => Fiber::suspend(str_repeat("x", 99999))))->start(); Leak::$all[] = $f;',
    'Leak::$all[] = new SplObjectStorage(); Leak::$all[] = new SplMinHeap(); Leak::$all[] = new SplQueue();',
    'Leak::$all[] = clone new ArrayObject([$i]); Leak::$all[] = new SplFixedArray(9);',
    'Leak::$all[0] ??= new WeakMap(); Leak::$all[0][Leak::$all[] = new stdClass()] = [$i];',
    'Leak::$all[0] ??= new SplObjectStorage(); Leak::$all[0][new stdClass()] = [$i];',
    'Leak::$all[] = new Exception("e$i");',
    'Leak::$all[] = array_map(fn($n) => [$n], range(0, 999));',
    'Leak::$all[] = unserialize(serialize([new Leak(), ["a" => "b$i"], new ArrayObject([$i])]));',
    'Leak::$all[] = json_decode(json_encode(array_fill(0, 99, ["a" => [$i]])));',
    'Leak::$all[] = explode(",", str_repeat("word,", 999));',
    'Leak::$all[] = &$value; unset($value); $value = [$i];',
];
// With these the holder is no variable.
$others = [
    'descend([$i]);',
    'eval("class C$i extends Leak { const A = [1]; static \$s = [2]; function f(\$a) { static \$b; return fn() => [\$a, 3]; } } function f$i() {}");',
    '$GLOBALS["g$i"] = [$i]; define("C$i", [$i]);',
];
$head = 'class Leak { public static $all = []; public $own = [1]; }
    function numbers($i) { $row = [$i]; yield $row; }
    function descend($row) { descend([$row]); echo 1; }';

foreach ([...$steps, ...$others] as $number => $step) {
    $code = "$head function fill() { for (\$i = 0; ; \$i++) { $step } } fill();";
    // Under the JIT, PHP itself runs on to its hard limit in some of these.
    $limit = ['memory_limit' => 4 + 2 * ($number % 3) . 'M', 'fatal_error_backtraces' => 0]
        + (in_array($step, $others) ? ['opcache.jit' => 'off'] : []);
    $script = snapshot_of($code, $limit + ['profiler.snapshot_peak' => 1]);
    $answer = is_file($script->file) ? report($script, 'holders') : exit("$step\n$script->status $script->output");
    preg_match('/Allowed memory size .* \(tried to allocate (\d+) bytes\)/', $script->output, $said);
    // Before 8.2.35, PHP itself can crash as it frees an object that was left half made.
    $crashedAfterUs = preg_match('/#0 \S+ in zend_objects_store_free_object_storage/', $script->output)
        || PHP_VERSION_ID < 80235 && $script->status === 139;
    $isRight = ($script->status === 255 || $crashedAfterUs)
        && $answer['labels']['snapshot'] === 'memory_limit'
        && $answer['counters']['refused_bytes'] === (int) $said[1]
        && $answer['sum'] === $answer['counters']['heap_bytes']
        && $answer['failure']['kind'] === 'memory_limit'
        && (in_array($step, $others) || $answer['failure']['stack'][1]['name'] === 'fill' && $answer['holders'][0]['name'] === 'Leak::$all');
    if (!$isRight) {
        echo "$step\n$script->output", json_encode($answer), "\n";
    }
}
echo $number + 1, " ways\n";
?>
--EXPECT--
23 ways
