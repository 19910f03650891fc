<?php
// Laravel's queue worker on its database queue, until that is empty.

use Illuminate\Contracts\Queue\ShouldQueue;

set_include_path(getenv('FRAMEWORKS') ?: '/usr/share/php');
error_reporting(E_ALL & ~E_DEPRECATED);
require 'Illuminate/autoload.php';

final class Resize implements ShouldQueue
{
    public function handle(): void
    {
        app('queue')->connection('sync')->push(new InLine());
    }
}

final class InLine implements ShouldQueue
{
    public function handle(): void
    {
    }
}

final class Broken implements ShouldQueue
{
    public function handle(): void
    {
        throw new RuntimeException('This job fails.');
    }
}

final class Endless implements ShouldQueue
{
    public function handle(): void
    {
        sleep(60);
    }
}

final class GivesUp implements ShouldQueue
{
    use Illuminate\Queue\InteractsWithQueue;

    public function handle(): void
    {
        $this->fail(new RuntimeException('This job gives up.'));
    }
}

final class Unreadable implements ShouldQueue
{
    public function __wakeup(): void
    {
        throw new RuntimeException('This job fails before it runs.');
    }
}

final class Greet implements ShouldQueue
{
    public function displayName(): string
    {
        return 'Maria';
    }

    public function handle(): void
    {
    }
}

final class Importer
{
    public function run(Illuminate\Contracts\Queue\Job $job): void
    {
        $job->delete();
    }
}

final class Shipped
{
}

final class OwnBroadcast extends Illuminate\Broadcasting\BroadcastEvent
{
    public function handle($manager = null): void
    {
    }
}

final class Listener implements ShouldQueue
{
    public function handle(): void
    {
    }
}

$app = new Illuminate\Foundation\Application(__DIR__);
$app->instance('config', new Illuminate\Config\Repository([
    'database' => [
        'default' => 'main',
        'connections' => ['main' => ['driver' => 'sqlite', 'database' => ':memory:']],
    ],
    'queue' => [
        'default' => 'main',
        'connections' => [
            'main' => ['driver' => 'database', 'table' => 'jobs', 'queue' => 'default'],
            'sync' => ['driver' => 'sync'],
        ],
    ],
    'logging' => ['default' => 'php', 'channels' => ['php' => ['driver' => 'errorlog']]],
]));
Illuminate\Support\Facades\Facade::setFacadeApplication($app);
$app->singleton(
    Illuminate\Contracts\Debug\ExceptionHandler::class,
    Illuminate\Foundation\Exceptions\Handler::class,
);
// From Laravel 9, a daemon asks this before each job.
$app->bind(
    Illuminate\Contracts\Foundation\MaintenanceMode::class,
    Illuminate\Foundation\FileBasedMaintenanceMode::class,
);
$app->register(Illuminate\Database\DatabaseServiceProvider::class);
$app->register(Illuminate\Bus\BusServiceProvider::class);
$app->register(Illuminate\Queue\QueueServiceProvider::class);
$app->boot();
$app['db']->unprepared(
    'CREATE TABLE jobs (id INTEGER PRIMARY KEY, queue, payload, attempts INTEGER,
     reserved_at INTEGER, available_at INTEGER, created_at INTEGER)',
);

if (in_array('--timeout', $argv, true)) {
    $app['queue']->bulk([new Resize(), new Endless()]);
    $app['queue.worker']->daemon('main', 'default', new Illuminate\Queue\WorkerOptions(timeout: 2));
}

$app['queue']->connection('sync')->push(new InLine());
$app['queue']->bulk([new Resize(), new Broken(), new Resize()]);
$app['queue']->bulk([new GivesUp(), new Unreadable(), new Greet(), new OwnBroadcast(new Shipped())]);
$app['queue']->push('Importer@run', ['file' => 1]);
$app['queue']->push(static function () {
});
$app['queue']->push(static function () {
});
$app['events']->listen('happened', Listener::class);
$app['events']->dispatch('happened');
$options = new Illuminate\Queue\WorkerOptions(sleep: 0);
while ($app['queue']->size() > 0) {
    $app['queue.worker']->runNextJob('main', 'default', $options);
}
