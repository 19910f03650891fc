<?php
// A Laravel application with one route of each kind, behind the framework's own HTTP kernel.

use Illuminate\Contracts\Debug\ExceptionHandler;
use Illuminate\Foundation\Exceptions\Handler;
use Illuminate\Foundation\Http\Kernel;
use Illuminate\Http\Request;

set_include_path(getenv('FRAMEWORKS') ?: '/usr/share/php');
error_reporting(E_ALL & ~E_DEPRECATED);
require 'Illuminate/autoload.php';

$app = new Illuminate\Foundation\Application(__DIR__);
$app->instance('config', new Illuminate\Config\Repository([
    'view' => ['paths' => [], 'compiled' => __DIR__],
    'logging' => ['default' => 'php', 'channels' => ['php' => ['driver' => 'errorlog']]],
]));
$app->singleton(ExceptionHandler::class, Handler::class);
$app->register(Illuminate\Filesystem\FilesystemServiceProvider::class);
$app->register(Illuminate\View\ViewServiceProvider::class);
Illuminate\Support\Facades\Facade::setFacadeApplication($app);
$app->bootstrapWith([]);

$router = $app['router'];
$router->get('/', fn () => 'home');
$router->get('users/{user}', fn (string $user) => $user === 'nobody' ? abort(404) : $user);
$router->domain('{shop}.example.org')->get('cart', fn () => 'cart');
$router->get('exits/{word}', function () {
    exit;
});
$router->get('dies/{word}', fn () => str_repeat('x', 1 << 30));
$router->get('throws/{word}', fn (string $word) => throw new DomainException($word));
$router->get('refuses', function () {
    try {
        throw new LengthException();
    } catch (LengthException) {
    }
    return new Illuminate\Http\Response('later', 503);
});
$router->get('killed/{word}', fn () => isset($_GET['now']) ? posix_kill(getmypid(), 9) : '');
$router->get('named/{word}', fn () => profiler_route('chosen'));
$router->get('login', fn () => $router->dispatch(Request::create('/users/inner')));
$router->get('signup', fn () => $app->make(Kernel::class)->handle(Request::create('/users/inner')));
$router->get('@me/über', fn () => 'me');
$router->prefix('blog')->group(fn () => $router->fallback(fn () => $router->dispatch(Request::create('/'))));
if (isset($_GET['register'])) {
    $router->get('users/pages/' . $_GET['register'], fn () => 'page');
}
$router->prefix('docs')->group(fn () => $router->fallback(fn () => abort(404)));
if (isset($_GET['cached'])) {
    $router->setCompiledRoutes($router->getRoutes()->compile());
}

if (isset($isWorker)) {
    return $app;
}
$_SERVER['HTTP_ACCEPT'] = 'application/json'; // Error pages would need more of the framework.
$kernel = $app->make(Kernel::class);
if (isset($_GET['guarded'])) {
    $app->instance('guard', new class () {
        public function handle(Request $request, Closure $next): mixed
        {
            app('router')->dispatch(Request::create('/users/inner'));
            return $next($request);
        }
    });
    $kernel->pushMiddleware('guard');
}
$response = $kernel->handle($request = Request::capture())->send();
$kernel->terminate($request, $response);
