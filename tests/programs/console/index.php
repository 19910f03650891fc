<?php
// Commands of Artisan or of Symfony's Console, as the variable CONSOLE says.

use Illuminate\Foundation\Console\ClosureCommand;
use Symfony\Component\Console;

set_include_path(getenv('FRAMEWORKS') ?: '/usr/share/php');
error_reporting(E_ALL & ~E_DEPRECATED);
require 'Illuminate/autoload.php';

final class BuildReports extends Console\Command\Command
{
    private string $name = 'a property of its own';

    protected function execute(Console\Input\InputInterface $input, Console\Output\OutputInterface $output): int
    {
        return $this->getApplication()->find('list')->run(new Console\Input\ArrayInput([]), $output) + 1;
    }
}

if (getenv('CONSOLE') === 'artisan') {
    $app = new Illuminate\Foundation\Application(__DIR__);
    $app->instance('env', 'production');
    $console = new Illuminate\Console\Application($app, $app['events'], '1');
    $console->add(new ClosureCommand('cache:warm {user}', fn () => 0));
    exit($console->run());
}
$console = new Console\Application();
$console->addCommands([new BuildReports('reports:build')]);
$console->run();
