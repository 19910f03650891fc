<?php
// The installer's settings, except that the wiki writes only to this folder and never reaches out.

require __DIR__ . '/LocalSettings.php';

$wgCacheDirectory = __DIR__ . '/cache';
$wgUploadDirectory = __DIR__ . '/images';
$wgDBerrorLog = false;
$wgDebugLogGroups = [];
$wgPingback = false;
