<?php
// A Lumen application with one route of each kind.

use Illuminate\Http\Request;

set_include_path(getenv('FRAMEWORKS') ?: '/usr/share/php');
error_reporting(E_ALL & ~E_DEPRECATED);
require 'Laravel/Lumen/autoload.php';

$_SERVER['HTTP_ACCEPT'] = 'application/json';
$app = new Laravel\Lumen\Application(__DIR__);
$app->router->get('/', fn () => 'home');
$app->router->get('members/{name}', fn (string $name) => $name === 'nobody' ? abort(404) : $name);
$app->router->get('orders/{id:[0-9]{1,9}}/items[/{page}]', fn () => 'items');
$app->router->get('login', fn () => app()->dispatch(Request::create('/members/inner')));
$app->router->get('exits/{word}', function () {
    exit;
});
$app->run();
