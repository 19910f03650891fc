<?php
// Symfony Messenger's worker, for three messages.

use Symfony\Component\EventDispatcher\EventDispatcher;
use Symfony\Component\Messenger;

set_include_path('/usr/share/php');
error_reporting(E_ALL & ~E_DEPRECATED);
require 'Symfony/Component/Messenger/autoload.php';
require 'Symfony/Component/EventDispatcher/autoload.php';
require 'Symfony/Contracts/Service/autoload.php';

final class Resize
{
}

final class InLine
{
}

final class Broken
{
}

$bus = new Messenger\MessageBus([
    new Messenger\Middleware\HandleMessageMiddleware(new Messenger\Handler\HandlersLocator([
        Resize::class => [fn () => $GLOBALS['bus']->dispatch(new InLine())],
        InLine::class => [fn () => null],
        Broken::class => [fn () => throw new RuntimeException('This job fails.')],
    ])),
]);
$bus->dispatch(new InLine());

$transport = new Messenger\Transport\InMemoryTransport();
foreach ([new Resize(), new Broken(), new Resize()] as $message) {
    $transport->send(new Messenger\Envelope($message));
}
$events = new EventDispatcher();
$events->addSubscriber(new Messenger\EventListener\StopWorkerOnMessageLimitListener(3));
$events->addListener(
    Messenger\Event\WorkerMessageHandledEvent::class,
    fn () => $bus->dispatch(new InLine()),
);
(new Messenger\Worker(['memory' => $transport], $bus, $events))->run();
