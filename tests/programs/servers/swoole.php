<?php
// A Swoole server that knows nothing of the profiler. Arguments: the port, and the kind of server.

use Swoole\Coroutine;
use Swoole\Http\Request;
use Swoole\Http\Response;

require __DIR__ . '/app.php';
if (!extension_loaded('swoole')) {
    require __DIR__ . '/swoole-stand-in.php';
}

function pause(float $ms): void
{
    Coroutine::getCid() > 0 ? Coroutine::sleep(max($ms, 1) / 1000) : usleep((int) ($ms * 1000));
}

function spawn(Closure $work): void
{
    Coroutine::getCid() > 0 ? Coroutine::create($work) : $work();
}

final class Site
{
    public static function run(int $port, string $kind): void
    {
        $handler = [new self(), 'handle'];
        if ($kind === 'coroutine-server') {
            Coroutine\run(function () use ($port, $handler) {
                $server = new Coroutine\Http\Server('127.0.0.1', $port);
                $server->handle('/', $handler);
                $server->start();
            });
            return;
        }
        $server = new Swoole\Http\Server('127.0.0.1', $port, SWOOLE_PROCESS);
        $server->set(['worker_num' => 2, 'enable_coroutine' => $kind !== 'no-coroutines']);
        $server->on('Request', $handler);
        $server->start();
    }

    private function handle(Request $request, Response $response): void
    {
        $path = $request->server['request_uri'];
        $status = serve($path);
        switch (explode('/', $path)[1]) {
            case 'forgets':
                return;
            case 'moves':
                $response->redirect('/', 301);
                return;
            case 'later':
                Swoole\Timer::after(100, function () use ($response) {
                    $response->status(202);
                    $response->end();
                });
                return;
            case 'lingers':
                $response->write('sent');
                $response->status(500);
                $response->end();
                pause(300);
                return;
        }
        $response->status($status);
        $response->end();
    }
}

Site::run((int) $argv[1], $argv[2] ?? '');
