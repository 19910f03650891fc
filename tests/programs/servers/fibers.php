<?php
// A server with a fiber for each request, which it delimits itself.

require __DIR__ . '/app.php';
require __DIR__ . '/loop.php';

function pause(float $ms): void
{
    Loop::after($ms, Fiber::getCurrent()->resume(...));
    Fiber::suspend();
}

function spawn(Closure $work): void
{
    (new Fiber($work))->start();
}

Loop::serve((int) $argv[1], fn ($method, $path, $headers, $client) => spawn(function () use ($method, $path, $client) {
    profiler_begin('/' . explode('/', $path)[1] . '/{id}/{id}', $method);
    $status = serve($path);
    Loop::write($client, $status);
    profiler_end($status);
    fclose($client);
}));
