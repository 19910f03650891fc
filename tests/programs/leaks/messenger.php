<?php
// A Messenger worker whose handler leaks into a static array, until memory_limit ends it.

use Symfony\Component\Messenger;

set_include_path('/usr/share/php');
error_reporting(E_ALL & ~E_DEPRECATED);
require 'Symfony/Component/Messenger/autoload.php';

final class SendInvoice
{
}

final class Audit
{
    private static array $entries = [];

    public static function record(string $page): void
    {
        self::$entries[] = substr($page, 0, 20_000);
    }
}

/** It allocates the most, but its caller frees what it returns. */
function render(): string
{
    return str_repeat(uniqid(), 10_000);
}

$bus = new Messenger\MessageBus([
    new Messenger\Middleware\HandleMessageMiddleware(new Messenger\Handler\HandlersLocator([
        SendInvoice::class => [fn () => Audit::record(render())],
    ])),
]);
$receiver = new class () implements Messenger\Transport\Receiver\ReceiverInterface {
    public function get(): iterable
    {
        return [new Messenger\Envelope(new SendInvoice())];
    }

    public function ack(Messenger\Envelope $envelope): void
    {
    }

    public function reject(Messenger\Envelope $envelope): void
    {
    }
};
(new Messenger\Worker(['invoices' => $receiver], $bus))->run();
