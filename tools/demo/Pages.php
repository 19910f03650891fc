<?php

declare(strict_types=1);

namespace Shop;

final class Pages
{
    private const CART_ITEMS = 40;

    public function __construct(private Catalogue $catalogue, private bool $careless)
    {
    }

    public function home(): string
    {
        return $this->render('Everything', $this->catalogue->first(200));
    }

    public function product(int $id): string
    {
        $product = $this->catalogue->find($id);
        return $product ? $this->render($product->name, $this->closest($product->name)) : $this->missing();
    }

    public function search(string $words): string
    {
        return $this->render("Results for $words", $this->closest($words));
    }

    public function cart(): string
    {
        // The first mistake: one query for each item.
        $items = $this->careless
            ? array_map($this->catalogue->find(...), range(1, self::CART_ITEMS))
            : $this->catalogue->first(self::CART_ITEMS);
        return $this->render('Your cart', $items);
    }

    public function checkout(): string
    {
        $items = $this->catalogue->first(self::CART_ITEMS);
        return $this->render('Receipt ' . $this->charge($items), $items);
    }

    public function missing(): string
    {
        http_response_code(404);
        return $this->render('Not found', []);
    }

    /** @return list<Product> */
    private function closest(string $words): array
    {
        $products = $this->catalogue->first(200);
        if ($this->careless) {
            // The second mistake: the distances are worked out again for each comparison.
            usort($products, fn (Product $a, Product $b): int =>
                $this->distance($a, $words) <=> $this->distance($b, $words));
        } else {
            $distances = array_map(fn (Product $one): int => $this->distance($one, $words), $products);
            array_multisort($distances, $products);
        }
        return array_slice($products, 0, 12);
    }

    private function distance(Product $product, string $words): int
    {
        return levenshtein($this->slug($product->name), $this->slug($words));
    }

    /** Signs the order, then waits as if for a payment service. */
    private function charge(array $items): string
    {
        $signature = hash_pbkdf2('sha256', json_encode($items), 'order', 3000, 12);
        usleep(random_int(2000, 9000));
        return $signature;
    }

    private function render(string $title, array $products): string
    {
        $rows = implode(array_map($this->renderProduct(...), $products));
        return '<!doctype html><h1>' . htmlspecialchars($title) . "</h1><ul>$rows</ul>";
    }

    private function renderProduct(Product $product): string
    {
        $link = "/products/$product->id/" . $this->slug($product->name);
        $price = number_format($product->cents / 100, 2);
        return "<li><a href=\"$link\">" . htmlspecialchars($product->name) . "</a> $price";
    }

    private function slug(string $text): string
    {
        return trim(preg_replace('/[^a-z0-9]+/', '-', strtolower($text)), '-');
    }
}
