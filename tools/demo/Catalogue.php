<?php

declare(strict_types=1);

namespace Shop;

use PDO;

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

    private PDO $database;

    public function __construct()
    {
        $this->database = new PDO('sqlite::memory:');
        $this->database->exec('CREATE TABLE products (id INTEGER, name TEXT, cents INTEGER)');
        $rows = array_map(self::row(...), range(1, 200));
        $this->database->exec('INSERT INTO products VALUES ' . implode(',', $rows));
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
