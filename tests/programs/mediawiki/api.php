<?php
// Serves the API of the MediaWiki in ./source, which many sites share, with this folder's settings.

define('MW_CONFIG_FILE', __DIR__ . '/settings.php');
chdir(__DIR__ . '/source');
require __DIR__ . '/source/api.php';
