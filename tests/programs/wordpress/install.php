<?php
// Fills the empty database of the WordPress in the current folder.

define('WP_INSTALLING', true);
$_SERVER['HTTP_HOST'] = 'localhost';

function wp_new_blog_notification(): void
{
}

require 'wp-load.php';
require 'wp-admin/includes/upgrade.php';

wp_install('A test site', 'admin', 'admin@example.org', true, '', 'password');
$paragraph = '<!-- wp:paragraph --><p>' . str_repeat('Some "plain" words -- and more. ', 12)
    . '</p><!-- /wp:paragraph -->';
for ($number = 1; $number <= 10; $number++) {
    wp_insert_post([
        'post_title' => "Post $number",
        'post_content' => str_repeat($paragraph, 4),
        'post_status' => 'publish',
        // Posts of one second would be listed in any order.
        'post_date' => sprintf('2024-05-%02d 12:00:00', $number),
        'post_author' => 1,
    ]);
}
update_option('permalink_structure', '');
