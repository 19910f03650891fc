<?php
// A queue worker inside WordPress. One of its jobs never lets go of what it builds.

namespace Jobs;

$_SERVER['HTTP_HOST'] = 'localhost';
require 'wp-load.php';

function render_posts(): string
{
    $render = fn ($post) => apply_filters('the_content', $post->post_content);
    return implode(array_map($render, get_posts()));
}

final class Digest
{
    private static array $sent = [];

    public static function send(): void
    {
        self::remember(render_posts());
    }

    private static function remember(string $body): void
    {
        for ($reader = 0; $reader < 100; $reader++) {
            self::$sent[] = "Dear reader $reader, $body";
        }
    }
}

final class Sitemap
{
    /** It has the higher peak, but gives everything back. */
    public static function build(): void
    {
        md5(str_repeat(render_posts(), 1000));
    }
}

render_posts();
for ($round = 0; $round < 6; $round++) {
    Sitemap::build();
    Digest::send();
}
