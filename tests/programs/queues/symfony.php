<?php
// Symfony Messenger's worker, for single messages and for batches.

use Symfony\Component\EventDispatcher\EventDispatcher;
use Symfony\Component\Messenger;

set_include_path(getenv('FRAMEWORKS') ?: '/usr/share/php');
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

final class Row
{
    public function __construct(public bool $isValid)
    {
    }
}

final class RowHandler implements Messenger\Handler\BatchHandlerInterface
{
    use Messenger\Handler\BatchHandlerTrait;

    public function __invoke(Row $row, ?Messenger\Handler\Acknowledger $ack = null): mixed
    {
        return $this->handle($row, $ack);
    }

    private function shouldFlush(): bool
    {
        return count($this->jobs) >= 3;
    }

    private function process(array $jobs): void
    {
        foreach ($jobs as [$row, $ack]) {
            $row->isValid ? $ack->ack() : $ack->nack(new RuntimeException('This row fails.'));
        }
    }
}

$bus = new Messenger\MessageBus([
    new Messenger\Middleware\HandleMessageMiddleware(new Messenger\Handler\HandlersLocator([
        Resize::class => [fn () => $GLOBALS['bus']->dispatch(new InLine())],
        Row::class => [new Messenger\Handler\HandlerDescriptor(new RowHandler())],
        InLine::class => [fn () => null],
        Broken::class => [fn () => throw new RuntimeException('This job fails.')],
    ])),
]);
$bus->dispatch(new InLine());

$transport = class_exists(Messenger\Transport\InMemory\InMemoryTransport::class)
    ? new Messenger\Transport\InMemory\InMemoryTransport()
    : new Messenger\Transport\InMemoryTransport();
$rows = array_map(fn (int $number) => new Row($number % 2 === 0), range(1, 5));
foreach ([new Resize(), new Broken(), new Resize(), ...$rows] as $message) {
    $transport->send(new Messenger\Envelope($message));
}
$events = new EventDispatcher();
$events->addSubscriber(new Messenger\EventListener\StopWorkerOnMessageLimitListener(8));
$events->addListener(
    Messenger\Event\WorkerMessageHandledEvent::class,
    fn () => $bus->dispatch(new InLine()),
);
(new Messenger\Worker(['memory' => $transport], $bus, $events))->run();
