<?php
// With stand-in.c, the part of Swoole that swoole.php uses, in one process.

namespace {
    require __DIR__ . '/loop.php';

    const SWOOLE_PROCESS = 2;

    /** Does the work of a Response's methods. */
    final class Peer
    {
        private ?int $status = null;
        private string $headers = '';
        private bool $hasWritten = false;

        public function __construct(private $client)
        {
        }

        public function status(int $status): void
        {
            $this->status = $status;
        }

        public function header(string $name, string $value): void
        {
            $this->headers .= "$name: $value\r\n";
        }

        public function write(): void
        {
            $this->hasWritten || Loop::write($this->client, $this->status ?? 200, $this->headers);
            $this->hasWritten = true;
        }

        public function redirect(string $url, int $status): void
        {
            $this->status = $status;
            $this->end();
        }

        public function end(): void
        {
            $this->write();
            is_resource($this->client) && fclose($this->client);
        }

        public function __destruct()
        {
            $this->status ??= 500;
            $this->end();
        }
    }
}

namespace Swoole {
    final class Coroutine
    {
        public static function getCid(): int
        {
            return \coroutine_id();
        }

        public static function create(\Closure $work): void
        {
            \coroutine_start($work);
        }

        public static function sleep(float $seconds): void
        {
            $id = \coroutine_id();
            \Loop::after($seconds * 1000, fn () => \coroutine_resume($id));
            \coroutine_yield();
        }
    }

    final class Timer
    {
        public static function after(int $ms, \Closure $callback): void
        {
            \Loop::after($ms, $callback);
        }
    }
}

namespace Swoole\Http {
    final class Request
    {
        public function __construct(public array $server, public array $header, public array $cookie = [])
        {
        }
    }

    final class Server
    {
        private array $settings;
        private \Swoole\Server\Port $port;

        public function __construct(string $host, private int $number)
        {
            $this->port = new \Swoole\Server\Port();
        }

        public function set(array $settings): void
        {
            $this->settings = $settings;
        }

        public function on(string $event, array $handler): void
        {
            // Swoole's method has no scope of its own, so a private method of the caller will do.
            $port = $this->port;
            (fn () => $port->on($event, $handler))->call($handler[0]);
        }

        public function start(): void
        {
            \Loop::serve($this->number, function ($method, $path, $headers, $client) {
                $request = new Request(['request_method' => $method, 'request_uri' => $path], $headers);
                $response = new Response();
                $response->peer = new \Peer($client);
                $this->settings['enable_coroutine']
                    ? \coroutine_start($this->port->peer, $request, $response)
                    : ($this->port->peer)($request, $response);
            });
        }
    }
}
