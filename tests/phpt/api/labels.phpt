--TEST--
Labels and routes are checked and made printable
--FILE--
<?php
require __DIR__ . '/../trace.inc';

$trace = new Trace('
profiler_route("/cart\n\xff");
profiler_label("tenant", "first");
profiler_label("tenant", "acme");
profiler_label("host", "forged");
profiler_label("two words", "x");
echo profiler_id();
', ['profiler.app' => 'shop', 'profiler.labels' => ' zone = eu , tier=gold,']);
$top = $trace->top();
echo substr($trace->output, 0, -33);
check('profiler_id() is the id', str_ends_with($trace->output, "{$top['id']}\n"));
check('the host is set', $top['labels']['host'] === gethostname());
unset($top['labels']['host']);
ksort($top['labels']);
echo json_encode($top['labels'], JSON_UNESCAPED_SLASHES), "\n";
echo (new Trace('var_dump(profiler_id()); profiler_end();', OFF))->output;
?>
--EXPECTF--
Warning: profiler_label(): the label is ignored: the key is a built-in label or a word of a query in %s/app.php on line 5

Warning: profiler_label(): the label is ignored: a key is 1 to 64 letters, digits, dots, dashes or underscores in %s/app.php on line 6
ok: profiler_id() is the id
ok: the host is set
{"app":"shop","route":"/cart\\x0a\\xff","tenant":"acme","tier":"gold","type":"cli","zone":"eu"}
NULL

Warning: profiler_end(): no request was begun with profiler_begin() in %s/app.php on line 1
