// Spans against MongoDB and RabbitMQ, which are slow to start.

import { join } from "node:path";
import { after, test } from "node:test";
import {
  accepts,
  fixture,
  frameworksPath,
  freePort,
  Scope,
  start,
  startCollector,
  tempDir,
  until,
  which,
} from "../support/index.js";
import { spanRecorder } from "../support/spans.js";

const shared = new Scope();
after(() => shared.close());
const { checkModes } = spanRecorder(await startCollector(shared));

async function listening(child, port) {
  await until(async () => !child.running || (await accepts(port)), { timeoutMs: 300_000 });
  await child.ready(() => accepts(port));
  return port;
}

async function startMongodb(scope) {
  const port = await freePort();
  const args = ["--dbpath", tempDir(), "--bind_ip", "127.0.0.1", "--nounixsocket", "--port"];
  const program = join(await fixture("mongodb"), "bin/mongod");
  return listening(start(scope, program, [...args, String(port)]), port);
}

/** With a port mapper of its own, since the one that Erlang would start outlives it. */
async function startRabbitmq(scope) {
  const [port, mapperPort, nodePort] = [await freePort(), await freePort(), await freePort()];
  const folder = tempDir({
    "rabbitmq.conf": `listeners.tcp.1 = 127.0.0.1:${port}
      distribution.listener.interface = 127.0.0.1`,
    plugins: "[].",
  });
  const env = {
    HOME: folder,
    ERL_EPMD_ADDRESS: "127.0.0.1",
    ERL_EPMD_PORT: String(mapperPort),
    RABBITMQ_NODENAME: "test@localhost",
    RABBITMQ_DIST_PORT: String(nodePort),
    RABBITMQ_CONFIG_FILE: join(folder, "rabbitmq.conf"),
    RABBITMQ_ENABLED_PLUGINS_FILE: join(folder, "plugins"),
    RABBITMQ_MNESIA_BASE: folder,
    RABBITMQ_LOG_BASE: folder,
    RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS: "+sbwt none +sbwtdcpu none +sbwtdio none",
  };
  await listening(start(scope, which("epmd"), [], { env }), mapperPort);
  return listening(start(scope, "/usr/lib/rabbitmq/bin/rabbitmq-server", [], { env }), port);
}

test("MongoDB", async (t) => {
  const source = String.raw`
    use MongoDB\Driver\{BulkWrite, Command, Manager, Query};
    $manager = new Manager("mongodb://127.0.0.1:$argv[1]");
    $writes = new BulkWrite();
    $writes->insert(['name' => 'SECRET']);
    $manager->executeBulkWrite('SECRET.users', $writes);
    for ($i = 0; $i < 5; $i++) $manager->executeQuery('SECRET.users', new Query(['id' => 31337]));
    for ($i = 0; $i < 9; $i++) $manager->executeQuery('SECRET.pages', new Query([], ['skip' => $i]));
    $manager->selectServer()->executeQuery("SECRET.shop_$argv[2]", new Query([]));
    $manager->executeCommand('SECRET', new Command(['ping' => 1]));
    $manager->executeReadCommand('SECRET', new Command([
        'count' => 'users', 'query' => ['$where' => 'sleep(20) || "SECRET"']]));
    try { $manager->executeCommand('SECRET', new Command([$argv[2] => $argv[2]])); } catch (Exception) {}
    try { $manager->executeCommand('SECRET', new Command([])); } catch (Exception) {}`;
  await checkModes(t, source, {
    kind: "mongodb",
    args: [String(await startMongodb(t)), "maria"],
    extensions: ["mongodb"],
    slow: "count users",
    repeats: { "find users": 5 },
    expected: {
      "bulkWrite users": 1,
      "find users": 5,
      "find pages": 9,
      "find shop_?": 1,
      ping: 1,
      "count users": 1,
      "? ?": 1,
      command: 1,
    },
  });
});

test("RabbitMQ", async (t) => {
  const options = {
    kind: "amqp",
    args: [String(await startRabbitmq(t)), "maria"],
    connections: { "CONNECT amqp 127.0.0.1": 1 },
    expected: {
      "channel.open": 1,
      "queue.declare orders": 1,
      "queue.declare {id}": 1,
      "queue.bind orders": 1,
      "basic.publish amq.fanout": 3,
      "basic.get orders": 1,
      "basic.ack": 1,
    },
  };
  await t.test("the extension", (t) => {
    const source = `
      $connection = new AMQPConnection(['host' => '127.0.0.1', 'port' => (int) $argv[1]]);
      $connection->connect();
      $channel = new AMQPChannel($connection);
      foreach ([$argv[2], 'orders'] as $name) {
          $queue = new AMQPQueue($channel);
          $queue->setName($name);
          $queue->declareQueue();
      }
      $queue->bind('amq.fanout');
      $exchange = new AMQPExchange($channel);
      $exchange->setName('amq.fanout');
      for ($i = 0; $i < 3; $i++) $exchange->publish('SECRET', 'SECRET');
      $queue->consume(fn () => false);
      $queue->get();
      $queue->ack(1);`;
    return checkModes(t, source, { ...options, extensions: ["amqp"] });
  });
  await t.test("php-amqplib", async (t) => {
    const source = String.raw`
      error_reporting(E_ALL & ~E_DEPRECATED);
      require 'PhpAmqpLib/autoload.php';
      $connection = new PhpAmqpLib\Connection\AMQPStreamConnection('127.0.0.1', $argv[1], 'guest', 'guest');
      $channel = $connection->channel();
      foreach ([$argv[2], 'orders'] as $name) $channel->queue_declare($name, auto_delete: true);
      $channel->queue_bind('orders', 'amq.fanout');
      $message = new PhpAmqpLib\Message\AMQPMessage(str_repeat('SECRET', 50000));
      $channel->basic_publish($message, 'amq.fanout', 'SECRET');
      for ($i = 0; $i < 2; $i++) $channel->batch_basic_publish($message, 'amq.fanout', 'SECRET');
      $channel->publish_batch();
      $channel->basic_get('orders');
      $channel->basic_consume('orders', callback: fn ($message) => $message->ack());
      $channel->wait();`;
    await checkModes(t, source, { ...options, ini: { include_path: await frameworksPath() } });
  });
});
