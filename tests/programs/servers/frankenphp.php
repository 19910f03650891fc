<?php
// A FrankenPHP worker that knows nothing of the profiler. stand-in.c calls the two functions.

require __DIR__ . '/blocking.php';

function next_request(): array
{
    global $listener, $client;
    do {
        $client = stream_socket_accept($listener, -1);
    } while (!$head = Loop::read($client));
    $server = ['REQUEST_METHOD' => $head[0], 'REQUEST_URI' => $head[1]];
    foreach ($head[2] as $name => $value) {
        $server['HTTP_' . strtoupper(strtr($name, '-', '_'))] = $value;
    }
    return $server;
}

function answer(array $response): void
{
    $status = array_shift($response);
    Loop::write($GLOBALS['client'], $status, implode(array_map(fn ($line) => "$line\r\n", $response)));
    fclose($GLOBALS['client']);
}

$listener = stream_socket_server("tcp://127.0.0.1:$argv[1]");
while (frankenphp_handle_request(fn () => http_response_code(serve($_SERVER['REQUEST_URI'])))) {
}
