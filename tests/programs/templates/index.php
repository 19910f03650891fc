<?php
// Renders a Blade view, a Twig template or a Symfony service, each of which calls work().
// Usage: index.php blade|twig|twig-uncached|twig-string|container [wait|query|divide|die|block]

set_include_path(getenv('FRAMEWORKS') ?: '/usr/share/php');
error_reporting(E_ALL & ~E_DEPRECATED);

function work()
{
    match ($_SERVER['argv'][2] ?? 'wait') {
        'wait' => usleep(20_000),
        'query' => (new PDO('sqlite::memory:'))->query('SELECT 1'),
        'divide' => null,
        'die' => str_repeat('x', 1 << 30),
        'block' => fread(($_SERVER['pair'] = stream_socket_pair(STREAM_PF_UNIX, STREAM_SOCK_STREAM, 0))[0], 1),
    };
    return (int) (($_SERVER['argv'][2] ?? '') !== 'divide');
}

try {
    if ($argv[1] === 'blade') {
        require 'Illuminate/autoload.php';
        $files = new Illuminate\Filesystem\Filesystem();
        @mkdir(__DIR__ . '/cache');
        $compiler = new Illuminate\View\Compilers\BladeCompiler($files, __DIR__ . '/cache');
        (new Illuminate\View\Engines\CompilerEngine($compiler, $files))
            ->get(__DIR__ . '/views/cart.blade.php');
    } elseif ($argv[1] === 'container') {
        require 'Composer/InstalledVersions.php';
        require 'Symfony/Bundle/FrameworkBundle/autoload.php';
        require __DIR__ . '/kernel.php';
        ($kernel = new Kernel('prod', false))->boot();
        $kernel->getContainer()->get('my_mailer');
    } else {
        require 'Twig/autoload.php';
        $private = strrev('terces') . '-page';
        $twig = new Twig\Environment(
            $argv[1] === 'twig-string'
                ? new Twig\Loader\ArrayLoader([$private => "\n{{ 1 % work() }}"])
                : new Twig\Loader\FilesystemLoader(__DIR__ . '/views'),
            ['cache' => $argv[1] === 'twig' ? __DIR__ . '/cache' : false],
        );
        $twig->addFunction(new Twig\TwigFunction('work', 'work'));
        $twig->render($argv[1] === 'twig-string' ? $private : 'cart.twig');
    }
} catch (Throwable $error) {
    // Blade and Twig wrap what a template throws, and Symfony has a handler of its own.
    set_exception_handler(null);
    throw $error->getPrevious() ?? $error;
}
