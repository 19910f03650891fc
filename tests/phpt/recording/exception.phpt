--TEST--
An exception counts a throw and no return in each frame that it unwinds
--FILE--
<?php
require __DIR__ . '/../trace.inc';

(new Trace(WORK . '
function a() { b(); } function b() { c(); } function c() { d(); } function d() { e(); }
function e() { intdiv(1, $GLOBALS["argc"] - 1); }
function guard() { try { a(); } catch (Error) { work(); } }
guard();
work();
'))->show();
?>
--EXPECT--
{main};guard calls=1 returns=1
{main};guard;a calls=1 throws=1
{main};guard;a;b calls=1 throws=1
{main};guard;a;b;c calls=1 throws=1
{main};guard;a;b;c;d calls=1 throws=1
{main};guard;a;b;c;d;e calls=1 throws=1
{main};guard;a;b;c;d;e;intdiv calls=1 throws=1
{main};guard;work calls=1 returns=1
{main};work calls=1 returns=1
