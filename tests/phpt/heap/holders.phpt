--TEST--
Each kind of leak has its holder first, with its size
--ENV--
USE_ZEND_ALLOC=1
--FILE--
<?php
require __DIR__ . '/heap.inc';

const CLASSES = '
    final class Row { public function __construct(public string $text) {} }
    final class App { public static $bus; public static $things = []; }
    class Bus { private array $listeners = []; function on($listener) { $this->listeners[] = $listener; } }
    final class Link { public function __construct(public string $text, public ?Link $next) {} }
    final class Plugins extends Bus {}
    function text() { return str_repeat("x", mt_rand(500, 900)); }
    function remember($text) { static $seen = []; $seen[] = $text; }
    function rows() { $buffer = text(); yield 1; echo $buffer; }
    function each_row($rows) { foreach ($rows() as $row) yield $row; }
    function wait() { $held = str_repeat(text(), 40); Fiber::suspend(); echo $held; }';

// The set-up, one step of the leak, and how many steps.
$leaks = [
    'a static array' => ['', 'App::$things[] = new Row(text());'],
    'keys' => ['', 'App::$things[$i . text()] = true;'],
    'listeners' => ['App::$bus = new Plugins();', '$rows = [text()]; App::$bus->on(function () use ($rows) {});'],
    'one closure' => ['$rows = []; App::$bus = function () use (&$rows) {};', '$rows[] = text();'],
    'a static variable' => ['', 'remember(text());'],
    'a global' => ['', '$GLOBALS["cache"][] = text();'],
    'generators' => ['', '($g = rows())->current(); App::$things[] = $g;'],
    'a foreach in a generator' => ['', 'App::$bus = each_row(fn() => array_map("text", range(1, 5000))); App::$bus->current();', 1],
    'fibers' => ['', '($f = new Fiber("wait"))->start(); App::$things[] = $f;', 100],
    'a linked list' => ['', 'App::$bus = new Link(text(), App::$bus);'],
    'nested arrays' => ['', 'App::$things = [text(), App::$things];'],
    'dynamic properties' => ['', 'App::$things[] = (object) ["k$i" => text()];'],
    'WeakMap' => ['App::$bus = new WeakMap(); $keys = array_map(fn() => new stdClass(), range(0, 5000));', 'App::$bus[$keys[$i]] = text();'],
    'SplObjectStorage' => ['App::$bus = new SplObjectStorage();', 'App::$bus[new Row(text())] = text();'],
    'ArrayObject' => ['App::$bus = new ArrayObject();', 'App::$bus[] = text();'],
    'SplQueue' => ['App::$bus = new SplQueue();', 'App::$bus[] = text();'],
    'SplFixedArray' => ['App::$bus = new SplFixedArray(5000);', 'App::$bus[$i] = text();'],
    'SplMinHeap' => ['App::$bus = new SplMinHeap();', 'App::$bus->insert(text());'],
    'SplPriorityQueue' => ['App::$bus = new SplPriorityQueue();', 'App::$bus->insert(text(), text());'],
    'php://memory' => ['App::$bus = fopen("php://memory", "w");', 'fwrite(App::$bus, text());'],
    'php://temp' => ['App::$bus = fopen("php://temp/maxmemory:99999999", "w");', 'fwrite(App::$bus, text());'],
    'an output buffer' => ['ob_start(fn() => "");', 'echo text();'],
    'garbage' => ['gc_disable();', '$a = new Link(text(), null); $a->next = new Link(text(), $a);'],
    'autoloaders' => ['', '$text = str_repeat(text(), 20); spl_autoload_register(function () use ($text) {});', 300],
];
foreach ($leaks as $name => $leak) {
    [$setUp, $step, $steps] = $leak + [2 => 5000];
    $script = snapshot_of(CLASSES . "
        function leak() { $setUp \$before = memory_get_usage();
            for (\$i = 0; \$i < $steps; \$i++) { $step }
            \$GLOBALS['kept'] = \$keys ?? null; return memory_get_usage() - \$before; }
        \$grown = leak(); \$used = memory_get_usage(); profiler_snapshot();
        fwrite(STDERR, \"\$grown \$used\");");
    [$grown, $used] = array_map('intval', explode(' ', $script->output));
    $answer = report($script, 'holders');
    $first = $answer['holders'][0];
    $path = preg_replace('/:\d+/', '', implode(' > ', array_slice($first['stack'], 1)));
    $isRight = abs($first['bytes'] - $grown) < 0.1 * $grown && $answer['sum'] == $used;
    echo "$name: $path", $isRight ? '' : " has $first[bytes] of $answer[sum], not $script->output", "\n";
}
?>
--EXPECT--
a static array: App::$things
keys: App::$things
listeners: App::$bus > Bus::$listeners
one closure: App::$bus > {closure:app.php} > $rows
a static variable: remember > $seen
a global: $cache
generators: App::$things
a foreach in a generator: App::$bus > each_row > {temporary}
fibers: App::$things
a linked list: App::$bus
nested arrays: App::$things
dynamic properties: App::$things
WeakMap: App::$bus
SplObjectStorage: App::$bus
ArrayObject: App::$bus
SplQueue: App::$bus
SplFixedArray: App::$bus
SplMinHeap: App::$bus
SplPriorityQueue: App::$bus
php://memory: App::$bus
php://temp: App::$bus
an output buffer: {output buffers}
garbage: {cycles}
autoloaders: {extensions}
