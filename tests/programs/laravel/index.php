<?php
// One request to a small Laravel application: routing, Eloquent on SQLite, and a Blade view.

use Illuminate\Database\Eloquent\Model;
use Illuminate\Support\Facades\Facade;

set_include_path('/usr/share/php');
error_reporting(E_ALL & ~E_DEPRECATED);
require 'Illuminate/autoload.php';

final class Post extends Model
{
    protected $casts = ['tags' => 'array'];

    public function comments()
    {
        return $this->hasMany(Comment::class);
    }
}

final class Comment extends Model
{
}

$app = new Illuminate\Foundation\Application(__DIR__);
$app->instance('config', new Illuminate\Config\Repository([
    'view' => ['paths' => [__DIR__ . '/views'], 'compiled' => __DIR__],
    'database' => [
        'default' => 'main',
        'connections' => ['main' => ['driver' => 'sqlite', 'database' => ':memory:']],
    ],
]));
Facade::setFacadeApplication($app);
$app->register(Illuminate\Filesystem\FilesystemServiceProvider::class);
$app->register(Illuminate\Database\DatabaseServiceProvider::class);
$app->register(Illuminate\View\ViewServiceProvider::class);
$app->boot();

$app['db']->unprepared(<<<'SQL'
    CREATE TABLE posts AS
      WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n WHERE id < 60)
      SELECT id, 'Post number ' || id AS title, '["php","speed"]' AS tags,
        '2024-05-01 12:00:00' AS created_at FROM n;
    CREATE TABLE comments AS
      SELECT a.id * 5 + b.id AS id, a.id AS post_id, 'A <remark> on ' || a.title AS body
      FROM posts a, posts b WHERE b.id <= 5;
    SQL);

$app['router']->get('/', fn () => view('posts', ['posts' => Post::with('comments')->get()]));
$request = Illuminate\Http\Request::create('/');
$app->instance('request', $request);
echo md5($app['router']->dispatch($request)->getContent()), "\n";
