<?php
require __DIR__ . '/../trace.inc';

/** Runs a script with no trace, so that its output file gets the last heap snapshot. */
function snapshot_of(string $code, array $ini = []): Trace
{
    return new Trace($code, $ini + ['profiler.enabled' => 0, 'memory_limit' => '1G']);
}

function report(Trace $script, string $name): array
{
    return json_decode($script->read("top --json --report $name"), true);
}
