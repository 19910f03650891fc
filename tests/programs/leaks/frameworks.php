<?php
// A leak inside a framework, named by the first argument. Prints by how much memory grew.

use Doctrine\ORM\Mapping as ORM;

set_include_path('/usr/share/php');
error_reporting(E_ALL & ~E_DEPRECATED);

#[ORM\Entity]
class Post
{
    #[ORM\Id, ORM\Column]
    public int $id;
    #[ORM\Column]
    public string $body;
}

/** Each sets up, and returns one step of its leak. */
function dispatcher(): Closure
{
    require 'Symfony/Component/EventDispatcher/autoload.php';
    $GLOBALS['events'] = new Symfony\Component\EventDispatcher\EventDispatcher();
    return static function (int $step): void {
        $rows = range($step, $step + 50);
        $GLOBALS['events']->addListener('saved', static fn () => $rows);
    };
}

function doctrine(): Closure
{
    require 'Doctrine/ORM/autoload.php';
    $settings = new Doctrine\ORM\Configuration();
    $settings->setMetadataDriverImpl(new ORM\Driver\AttributeDriver([]));
    $settings->setProxyDir(sys_get_temp_dir());
    $settings->setProxyNamespace('Proxies');
    $database = Doctrine\DBAL\DriverManager::getConnection(['driver' => 'pdo_sqlite', 'memory' => true]);
    $database->executeStatement('CREATE TABLE Post AS WITH RECURSIVE n(id) AS
        (SELECT 0 UNION ALL SELECT id + 1 FROM n WHERE id < 5000) SELECT id, hex(randomblob(99)) body FROM n');
    $database->executeStatement('CREATE INDEX by_id ON Post (id)');
    $GLOBALS['entities'] = new Doctrine\ORM\EntityManager($database, $settings);
    return static fn (int $step) => $GLOBALS['entities']->find(Post::class, $step);
}

function laravel(): Closure
{
    require 'Illuminate/autoload.php';
    $GLOBALS['database'] = new Illuminate\Database\Capsule\Manager();
    $GLOBALS['database']->addConnection(['driver' => 'sqlite', 'database' => ':memory:']);
    $GLOBALS['database']->getConnection()->enableQueryLog();
    return static fn (int $step) => $GLOBALS['database']->getConnection()->select("SELECT ?, $step", [$step]);
}

$leak = $argv[1]();
$leak(0);
$before = memory_get_usage();
for ($step = 1; $step <= 5000; $step++) {
    $leak($step);
}
gc_collect_cycles();
echo memory_get_usage() - $before;
profiler_snapshot();
