<?php
// A Symfony application with one route of each kind. As under Symfony's runtime, no global holds it.

use Symfony\Bundle\FrameworkBundle\Kernel\MicroKernelTrait;
use Symfony\Component\DependencyInjection\Loader\Configurator\ContainerConfigurator;
use Symfony\Component\HttpFoundation\Request;
use Symfony\Component\HttpFoundation\Response;
use Symfony\Component\HttpKernel\Exception\NotFoundHttpException;
use Symfony\Component\HttpKernel\HttpCache\HttpCache;
use Symfony\Component\HttpKernel\HttpCache\Store;
use Symfony\Component\Routing\Loader\Configurator\RoutingConfigurator;

set_include_path(getenv('FRAMEWORKS') ?: '/usr/share/php');
error_reporting(E_ALL & ~E_DEPRECATED);
require 'Composer/InstalledVersions.php';
require 'Symfony/Bundle/FrameworkBundle/autoload.php';

final class Kernel extends Symfony\Component\HttpKernel\Kernel
{
    use MicroKernelTrait;

    public function registerBundles(): iterable
    {
        yield new Symfony\Bundle\FrameworkBundle\FrameworkBundle();
    }

    public function getProjectDir(): string
    {
        return __DIR__;
    }

    protected function configureContainer(ContainerConfigurator $container): void
    {
        $container->extension('framework', ['secret' => 'test', 'router' => ['utf8' => true]]);
    }

    protected function configureRoutes(RoutingConfigurator $routes): void
    {
        foreach (['show', 'outer', 'exits', 'dies', 'document', 'throws'] as $name) {
            $routes->add("user_$name", "/$name/{user}")->controller("kernel::$name")->methods(['GET']);
        }
    }

    public function show(string $user): Response
    {
        return $user === 'nobody' ? throw new NotFoundHttpException() : new Response($user);
    }

    public function outer(): Response
    {
        return $this->handle(Request::create('/show/inner'), self::SUB_REQUEST);
    }

    /** As a content router does. */
    public function document(Request $request, string $user): Response
    {
        $request->attributes->set('_route', "/show/$user");
        return new Response($user);
    }

    public function throws(string $user): never
    {
        throw new DomainException($user);
    }

    public function exits(): never
    {
        exit;
    }

    public function dies(): Response
    {
        return new Response(str_repeat('x', 1 << 30));
    }
}

(static function (): void {
    $kernel = new Kernel('prod', false);
    if (isset($_GET['cached'])) {
        $kernel = new HttpCache($kernel, new Store(__DIR__ . '/pages'));
    }
    $response = $kernel->handle($request = Request::createFromGlobals())->send();
    $kernel->terminate($request, $response);
})();
