<?php
// What the workers that serve one request at a time share.

require __DIR__ . '/app.php';
require __DIR__ . '/loop.php';

function pause(float $ms): void
{
    usleep((int) ($ms * 1000));
}

function spawn(Closure $work): void
{
    $work();
}

pause((float) getenv('BOOT_MS'));
