--TEST--
A snapshot charges each block to its shortest path, holds no data, and changes nothing
--ENV--
USE_ZEND_ALLOC=1
--FILE--
<?php
require __DIR__ . '/heap.inc';

$script = snapshot_of(<<<'PHP'
    final class Node {
        public static $near, $far;
        public $next, $text;
        public function __get($name) { echo "ran __get\n"; }
        public function __debugInfo() { echo "ran __debugInfo\n"; return []; }
    }
    function chain($length) {
        for ($node = null; $length--; $node = $new) { $new = new Node(); $new->next = $node; }
        return $node;
    }
    function work($argument) {
        $local = str_repeat('l', 200000);
        return profiler_snapshot() . $local . $argument;
    }
    $word = strrev('terces');
    Node::$far = chain(1000);
    Node::$near = Node::$far->next->text = str_repeat('s', 100000);
    $GLOBALS[$word] = [$word => str_repeat($word, 9), 'o' => json_decode("{\"$word\": [\"$word\"]}")];
    define($word, [$word]);
    $storage = new SplObjectStorage();
    $storage[new ArrayObject([$word])] = $word;
    $bytes = 0;
    $bytes = memory_get_usage();
    profiler_snapshot();
    echo memory_get_usage() - $bytes, "\n";
    work(str_repeat('a', 300000));
    PHP);
echo $script->output;
$bytes = $script->paths('bytes');
foreach (['Node::$near' => 100000, 'work;$local' => 200000, 'work;$argument' => 300000] as $path => $size) {
    $found = $bytes["{main};$path"] ?? 0;
    check("$path has its string", $found > $size && $found < $size + 5000, $bytes);
}
$objects = array_filter($script->paths('objects'), fn($path) => str_contains($path, 'Node'), ARRAY_FILTER_USE_KEY);
ksort($objects);
print_r($objects);
$class = report($script, 'classes')['classes'][0];
echo "$class[objects] of $class[class] in ", end($class['stack']), "\n";
check('no key, value or made-up name is there', !preg_grep('/secret/', array_keys($bytes)), $bytes);
ksort($bytes);
echo implode("\n", preg_grep('/\{(variable|constant)\}$|\{properties\}$/', array_keys($bytes))), "\n";
?>
--EXPECT--
0
ok: Node::$near has its string
ok: work;$local has its string
ok: work;$argument has its string
Array
(
    [{main};Node::$far;Node::$next;{objects:Node}] => 999
    [{main};Node::$far;{objects:Node}] => 1
)
1000 of Node in Node::$next
ok: no key, value or made-up name is there
{main};${variable}
{main};${variable};stdClass::{properties}
{main};{constant}
