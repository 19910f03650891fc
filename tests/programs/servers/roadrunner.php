<?php
// A RoadRunner worker that knows nothing of the profiler. Arguments: the port, the codec, and
// `octane` to run Laravel as Octane does: one application, and a clone of it for each request.

use Illuminate\Foundation\Application;
use Illuminate\Foundation\Http\Kernel;

require __DIR__ . '/blocking.php';
require __DIR__ . '/roadrunner-stand-in.php';

$serve = serve(...);
if (in_array('octane', $argv)) {
    $isWorker = true;
    $app = require __DIR__ . '/../laravel-routes/index.php';
    $serve = function (string $path) use ($app): int {
        Application::setInstance($sandbox = clone $app);
        $request = Illuminate\Http\Request::create($path, server: ['HTTP_ACCEPT' => 'application/json']);
        return $sandbox->make(Kernel::class)->handle($request)->getStatusCode();
    };
}

$relay = new Spiral\Goridge\StreamRelay(stream_socket_server("tcp://127.0.0.1:$argv[1]"));
$worker = new Spiral\RoadRunner\Worker($relay, $argv[2]);
$http = new Spiral\RoadRunner\Http\HttpWorker($worker);
while ($path = $http->waitRequest()) {
    try {
        $http->respond($serve($path));
    } catch (Throwable $error) {
        $worker->error('failed');
    }
}
