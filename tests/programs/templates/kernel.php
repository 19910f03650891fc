<?php

final class Mailer
{
    public int $rest;

    public function __construct()
    {
        $this->rest = 1 % work();
    }
}

final class Kernel extends Symfony\Component\HttpKernel\Kernel
{
    public function registerBundles(): iterable
    {
        return [new Symfony\Bundle\FrameworkBundle\FrameworkBundle()];
    }

    public function getProjectDir(): string
    {
        return __DIR__;
    }

    public function registerContainerConfiguration($loader): void
    {
        $loader->load(fn ($container) => $container
            ->loadFromExtension('framework', ['secret' => 'x'])
            ->register('my_mailer', Mailer::class)
            ->setPublic(true));
    }
}
