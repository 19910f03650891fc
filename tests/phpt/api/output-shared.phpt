--TEST--
Twenty processes on one path always leave a whole profile
--FILE--
<?php
require __DIR__ . '/../trace.inc';

$folder = temporary_folder();
file_put_contents("$folder/app.php", '<?php
for ($n = 0; $n < 20; $n++) {
    profiler_begin("job");
    for ($i = getmypid() % 7 * 50; $i >= 0; $i--) eval(str_repeat("\n", $i) . "(function () { echo \'\'; })();");
    profiler_end();
    $text = file_get_contents(ini_get("profiler.output"));
    preg_match("/^summary: (\d+)/m", $text, $summary);
    preg_match_all("/^fn=.*\n\d+ (\d+)/m", $text, $costs);
    if (array_sum($costs[1]) !== (int) $summary[1]) exit("torn\n");
}
echo "whole\n";
');
$ini = ['profiler.enabled' => 1, 'profiler.output' => "$folder/out"];
[$output] = run_php("$folder/app.php", $ini, 'seq 20 | xargs -P 20 -I %%%');
print_r(array_count_values(explode("\n", trim($output))));
echo implode(' ', scandir($folder)), "\n";
?>
--EXPECT--
Array
(
    [whole] => 20
)
. .. app.php out
