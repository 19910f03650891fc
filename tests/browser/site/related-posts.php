<?php
// A plugin whose release v2 has two faults: a slow ranking, and a query for each post.

namespace Related;

final class Widget
{
    public function render(): void
    {
        global $wpdb;
        $ids = $wpdb->get_col("SELECT ID FROM $wpdb->posts WHERE post_type = 'post' LIMIT 8");
        if (ini_get('profiler.release') === 'v2') {
            $this->rank();
            $this->commentCounts($ids);
        }
    }

    private function rank(): void
    {
        for ($score = $round = 0; $round < 8_000_000; $round++) {
            $score = ($score * 31 + $round) % 65521;
        }
    }

    private function commentCounts(array $ids): void
    {
        global $wpdb;
        foreach ($ids as $id) {
            $wpdb->get_var("SELECT COUNT(*) FROM $wpdb->comments WHERE comment_post_ID = $id");
        }
    }
}

add_action('wp_footer', [new Widget(), 'render']);

if (isset($_GET['fail'])) {
    add_action('wp_head', fn () => throw new \RuntimeException('The page was asked to fail.'));
}
