<?php
// Traces a script in a PHP of its own, configured like this one, and reads the result.

final class Trace
{
    public string $folder;
    public string $file;
    public string $output;
    public int $status;

    /** `$files` are more files for the script's folder, by name. */
    public function __construct(string $code, array $ini = [], array $files = [], string $wrapper = '')
    {
        $this->folder = temporary_folder();
        $this->file = "$this->folder/trace.fprof";
        foreach (['app.php' => $code] + $files as $name => $text) {
            file_put_contents("$this->folder/$name", "<?php $text");
        }
        $ini += ['profiler.enabled' => 1, 'profiler.output' => $this->file];
        [$this->output, $this->status] = run_php("$this->folder/app.php", $ini, $wrapper);
    }

    /** Call path => self value, for the paths that have any. */
    public function paths(string $metric): array
    {
        preg_match_all('/^(.*) (\d+)$/m', $this->read("export --format folded --metric $metric"), $rows);
        return array_combine($rows[1], array_map('intval', $rows[2]));
    }

    /** The answer of `fleetprof top`, with its functions by name. */
    public function top(): array
    {
        $answer = json_decode($this->read('top --json --limit 100000'), true, flags: JSON_THROW_ON_ERROR);
        $answer['functions'] = array_column($answer['functions'], null, 'name');
        return $answer;
    }

    public function callers(string $function): array
    {
        $answer = json_decode($this->read("top --json --report callers --function $function"), true);
        return array_column($answer['callers'], 'name');
    }

    public function read(string $command): string
    {
        exec(getenv('FLEETPROF_BIN') . " $command " . escapeshellarg($this->file) . ' 2>&1', $lines, $status);
        return $status === 0 ? implode("\n", $lines) : throw new Exception(implode("\n", $lines));
    }

    /** Prints the script's output, then each call path with its counts. */
    public function show(string $except = '/\{compile\}$|^\{main\}$/'): static
    {
        $rows = [];
        foreach (['calls', 'resumes', 'returns', 'throws'] as $metric) {
            foreach ($this->paths($metric) as $path => $count) {
                $rows[$path][] = "$metric=$count";
            }
        }
        ksort($rows, SORT_STRING);
        echo $this->output;
        foreach (preg_grep($except, array_keys($rows), PREG_GREP_INVERT) as $path) {
            echo $path, ' ', implode(' ', $rows[$path]), "\n";
        }
        return $this;
    }
}

function temporary_folder(): string
{
    $folder = realpath(sys_get_temp_dir()) . '/profiler-test-' . bin2hex(random_bytes(8));
    mkdir($folder);
    register_shutdown_function(fn() => exec('rm -rf ' . escapeshellarg($folder)));
    return $folder;
}

/** Returns [output, exit status]. `$wrapper` is shell text to put before the command. */
function run_php(string $script, array $ini, string $wrapper = ''): array
{
    $command = array_slice(explode("\0", file_get_contents('/proc/self/cmdline')), 0, -1);
    $command = array_slice($command, 0, array_search('-f', $command, true));
    foreach ($ini as $name => $value) {
        array_push($command, '-d', "$name=\"$value\"");
    }
    $command = implode(' ', array_map('escapeshellarg', [...$command, $script]));
    exec("$wrapper $command 2>&1", $lines, $status);
    return [$lines ? implode("\n", $lines) . "\n" : '', $status];
}

function check(string $claim, bool $holds, mixed $evidence = null): void
{
    echo $holds ? "ok: $claim\n" : "NOT: $claim: " . json_encode($evidence) . "\n";
}

/** A function that the optimiser can't remove, for scripts to start with. */
const WORK = 'function work() { $GLOBALS["worked"] = true; } ';
const OFF = ['profiler.enabled' => 0];
