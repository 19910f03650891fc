<?php
// A Slim 3 application with one route of each kind.

set_include_path(getenv('FRAMEWORKS') ?: '/usr/share/php');
error_reporting(E_ALL & ~E_DEPRECATED);
require 'Slim/autoload.php';

(static function (): void {
    $app = new Slim\App();
    $app->get('/', fn () => 'home');
    $app->group('/members', function () use ($app) {
        $app->get('/{name}', fn () => 'member');
    });
    $app->get('/news[/{year:[0-9]{4}}]', fn () => 'news');
    $app->get('/throws/{word}', fn () => throw new DomainException('PRIVATE'));
    $app->get('/login', fn () => $app->subRequest('GET', '/members/inner'));
    $app->get('/guarded/{name}', fn () => 'in')->add(fn ($request, $response) => $response->withStatus(401));
    $app->run();
})();
