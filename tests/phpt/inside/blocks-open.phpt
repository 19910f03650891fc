--TEST--
A named block that is open at a throw, or at the end, is a span up to then
--FILE--
<?php
require __DIR__ . '/../trace.inc';

$trace = new Trace('
class Timers { public static $kept; }
function import() {
    $blocks = new Profiler\Blocks();
    $blocks->begin("thrown");
    usleep(2000);
    throw new Exception();
}
try { import(); } catch (Exception) {}
Timers::$kept = new Profiler\Blocks();
Timers::$kept->begin("closed");
Timers::$kept->end("closed");
Timers::$kept->begin("in a static");
$global = new Profiler\Blocks();
$global->begin("in a global");
usleep(2000);
');
$timeline = json_decode($trace->read('top --json --report timeline'), true);
$spans = array_column($timeline['spans'], null, 'text');
var_dump(count($timeline['spans']));
var_dump(min($spans['thrown']['wall_us'], $spans['in a static']['wall_us'], $spans['in a global']['wall_us']) >= 1990);
var_dump($spans['thrown']['start_us'] + $spans['thrown']['wall_us'] <= $spans['closed']['start_us']);
?>
--EXPECT--
int(4)
bool(true)
bool(true)
