<?php
// A small shop for tools/start to profile. Its release v2 has two mistakes to find.

declare(strict_types=1);

namespace Shop;

require __DIR__ . '/Catalogue.php';
require __DIR__ . '/Pages.php';

$pages = new Pages(new Catalogue(), careless: getenv('RELEASE') === 'v2');
$path = explode('/', parse_url($_SERVER['REQUEST_URI'], PHP_URL_PATH) ?: '/');

echo match ($path[1]) {
    '' => $pages->home(),
    'products' => $pages->product((int) ($path[2] ?? 0)),
    'search' => $pages->search((string) ($_GET['q'] ?? '')),
    'cart' => $pages->cart(),
    'checkout' => $pages->checkout(),
    default => $pages->missing(),
};
