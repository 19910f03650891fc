<?php
// The calls that RoadRunner's PHP library makes, under its names. The server's part is in here too.

namespace Spiral\Goridge {
    final class Frame
    {
        public static function packFrame(int $status): int
        {
            \crc32("$status");
            return $status;
        }
    }

    final class StreamRelay
    {
        public $client;

        public function __construct(private $listener)
        {
        }

        public function waitFrame(): array
        {
            // The real one blocks in this read.
            \fread(\fopen('php://memory', 'r'), 12);
            do {
                $this->client = \stream_socket_accept($this->listener, -1);
            } while (!$head = \Loop::read($this->client));
            return $head;
        }

        public function send(int $status): void
        {
            \Loop::write($this->client, Frame::packFrame($status));
            \fclose($this->client);
        }
    }
}

namespace Spiral\RoadRunner {
    final class Payload
    {
        public function __construct(public readonly string $header, public readonly string $path)
        {
        }
    }

    final class Worker
    {
        public function __construct(private \Spiral\Goridge\StreamRelay $relay, private string $codec)
        {
        }

        public function waitPayload(): Payload
        {
            [$method, $path, $given] = $this->relay->waitFrame();
            $uri = "http://shop.example.org$path?secret=PRIVATE";
            $headers = [];
            foreach ($given as $name => $value) {
                $headers[ucwords($name, '-')] = [$value];
            }
            if ($this->codec === 'json') {
                return new Payload(json_encode(compact('method', 'uri', 'headers')), $path);
            }
            $message = self::field(1, '127.0.0.1') . self::field(3, $method) . self::field(4, $uri);
            foreach ($headers as $name => [$value]) {
                $message .= self::field(5, self::field(1, $name) . self::field(2, self::field(1, $value)));
            }
            return new Payload("$message\x40\x01", $path);
        }

        private static function field(int $number, string $bytes): string
        {
            $size = strlen($bytes);
            return chr($number << 3 | 2) . ($size < 128 ? chr($size) : chr($size & 127 | 128) . chr($size >> 7)) . $bytes;
        }

        public function respond(int $status): void
        {
            $this->relay->send($status);
        }

        public function error(string $error): void
        {
            $this->relay->send(500);
        }
    }
}

namespace Spiral\RoadRunner\Http {
    final class HttpWorker
    {
        public function __construct(private \Spiral\RoadRunner\Worker $worker)
        {
        }

        public function waitRequest(): string
        {
            $payload = $this->worker->waitPayload();
            if ($payload->header[0] !== '{') {
                return $this->toRequest($payload->path, []);
            }
            $context = json_decode($payload->header, true);
            return $this->toRequest($payload->path, $context);
        }

        private function toRequest(string $path, array $context): string
        {
            \parse_str($context['rawQuery'] ?? '', $query);
            return $path;
        }

        public function respond(int $status): void
        {
            $this->worker->respond($status);
        }
    }
}
