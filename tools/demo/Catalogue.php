<?php

declare(strict_types=1);

namespace Shop;

use PDO;
use Pdo\Sqlite;

final class Product
{
    public function __construct(public int $id, public string $name, public int $cents)
    {
    }
}

/** The products, in a database that is filled anew for each request. */
final class Catalogue
{
    private const COLOURS = ['Amber', 'Cobalt', 'Ivory', 'Olive', 'Slate'];
    private const THINGS = ['lamp', 'kettle', 'stool', 'blanket', 'teapot', 'clock', 'vase'];
    private const ROUND_TRIP_US = 150;

    private PDO $database;

    public function __construct()
    {
        $this->database = self::connect();
        $this->database->exec('CREATE TABLE stock (id INTEGER, name TEXT, cents INTEGER)');
        $this->database->exec('CREATE TEMP VIEW products AS SELECT * FROM stock WHERE round_trip()');
        $rows = array_map(self::row(...), range(1, 200));
        $this->database->exec('INSERT INTO stock VALUES ' . implode(',', $rows));
    }

    /** Its function round_trip() waits as if for a server. Being deterministic, it runs once for a query. */
    private static function connect(): PDO
    {
        $roundTrip = static function (): int {
            usleep(self::ROUND_TRIP_US);
            return 1;
        };
        if (PHP_VERSION_ID >= 80400) {
            $database = new Sqlite('sqlite::memory:');
            $database->createFunction('round_trip', $roundTrip, 0, Sqlite::DETERMINISTIC);
        } else {
            $database = new PDO('sqlite::memory:');
            $database->sqliteCreateFunction('round_trip', $roundTrip, 0, PDO::SQLITE_DETERMINISTIC);
        }
        return $database;
    }

    private static function row(int $id): string
    {
        $name = self::COLOURS[$id % 5] . ' ' . self::THINGS[$id % 7];
        return sprintf("(%d, '%s', %d)", $id, $name, 500 + $id * 7919 % 9000);
    }

    /** @return list<Product> */
    public function first(int $count): array
    {
        return $this->select('SELECT * FROM products LIMIT ?', $count);
    }

    public function find(int $id): ?Product
    {
        return $this->select('SELECT * FROM products WHERE id = ?', $id)[0] ?? null;
    }

    /** @return list<Product> */
    private function select(string $sql, int $parameter): array
    {
        $statement = $this->database->prepare($sql);
        $statement->execute([$parameter]);
        $rows = $statement->fetchAll(PDO::FETCH_ASSOC);
        return array_map(fn (array $row): Product => new Product(...$row), $rows);
    }
}
