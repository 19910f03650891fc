<?php
// Renders a catalogue with inheritance, a macro, filters and escaping, from compiled templates.

set_include_path('/usr/share/php');
error_reporting(E_ALL & ~E_DEPRECATED);
require 'Twig/autoload.php';

final class Product
{
    public function __construct(private int $id, public array $tags)
    {
    }

    public function getName(): string
    {
        return "product <$this->id> & co";
    }

    public function getPrice(): float
    {
        return $this->id * 1.37;
    }

    public function isSoldOut(): bool
    {
        return $this->id % 7 === 0;
    }
}

$loader = new Twig\Loader\ArrayLoader([
    'layout' => '<title>{% block title %}{% endblock %}</title>{% block body %}{% endblock %}',
    'macros' => '{% macro price(value) %}<b>{{ value|number_format(2) }}</b>{% endmacro %}',
    'catalogue' => <<<'TWIG'
        {% extends "layout" %}
        {% block title %}{{ products|length }} products{% endblock %}
        {% block body %}
          {% import "macros" as show %}
          {% for product in products %}
            <li class="{{ cycle(['odd', 'even'], loop.index0) }}">
              {{ product.name|title }} {{ show.price(product.price) }}
              {% if product.soldOut %}sold out{% endif %}
              {% for tag in product.tags %}<a href="?{{ tag|url_encode }}">{{ tag|upper }}</a>{% endfor %}
            </li>
          {% endfor %}
        {% endblock %}
        TWIG,
]);
$twig = new Twig\Environment($loader, ['cache' => __DIR__ . '/cache']);
$products = array_map(fn ($id) => new Product($id, ['new', "shelf $id", 'a&b']), range(1, 1000));
echo md5($twig->render('catalogue', ['products' => $products])), "\n";
