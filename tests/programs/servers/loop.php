<?php
// An event loop with timers and a little HTTP, for fibers or coroutines.

final class Loop
{
    private static array $timers = [];

    public static function after(float $ms, Closure $callback): void
    {
        self::$timers[] = [hrtime(true) + $ms * 1e6, $callback];
    }

    /** Calls $accept with each request's method, path and headers, and its connection. */
    public static function serve(int $port, Closure $accept): never
    {
        $options = stream_context_create(['socket' => ['backlog' => 1024]]);
        $listener = stream_socket_server("tcp://127.0.0.1:$port", context: $options);
        for ($waiting = [$listener];;) {
            $next = min([hrtime(true) + 9e8, ...array_column(self::$timers, 0)]);
            [$ready, $none] = [$waiting, null];
            stream_select($ready, $none, $none, 0, (int) max(0, ($next - hrtime(true)) / 1000));
            foreach ($ready as $key => $stream) {
                if ($stream === $listener) {
                    $waiting[] = stream_socket_accept($listener);
                    continue;
                }
                unset($waiting[$key]);
                if ($head = self::read($stream)) {
                    $accept(...$head, client: $stream);
                }
            }
            foreach (self::$timers as $key => [$due, $callback]) {
                if ($due <= hrtime(true)) {
                    unset(self::$timers[$key]);
                    $callback();
                }
            }
        }
    }

    public static function read($client): ?array
    {
        $lines = explode("\r\n", (string) stream_get_line($client, 8192, "\r\n\r\n"));
        $words = explode(' ', array_shift($lines));
        $headers = [];
        foreach ($lines as $line) {
            [$name, $value] = explode(': ', $line, 2);
            $headers[strtolower($name)] = $value;
        }
        return count($words) > 1 ? [$words[0], $words[1], $headers] : null;
    }

    /** The client has its answer when the connection is closed. */
    public static function write($client, int $status, string $headers = ''): void
    {
        fwrite($client, "HTTP/1.1 $status Status\r\n{$headers}Connection: close\r\n\r\n");
    }
}
