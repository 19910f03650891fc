<?php
// The site answers under whatever host name it is asked by, and never reaches out.

define('DB_HOST', 'localhost:' . file_get_contents(__DIR__ . '/database-socket'));
define('DB_NAME', 'test');
define('DB_USER', 'wordpress');
define('DB_PASSWORD', '');
define('DB_CHARSET', 'utf8mb4');
define('WP_HOME', 'http://' . $_SERVER['HTTP_HOST']);
define('WP_SITEURL', WP_HOME);
define('WP_HTTP_BLOCK_EXTERNAL', true);
define('DISABLE_WP_CRON', true);
$table_prefix = 'wp_';
$wp_filter['pre_http_request'][10][] = [
    'function' => fn () => new WP_Error('offline', 'This site makes no requests.'),
    'accepted_args' => 0,
];

require_once ABSPATH . 'wp-settings.php';
