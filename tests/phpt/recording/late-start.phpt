--TEST--
A method that ran before tracing started is seen, with its callees
--FILE--
<?php
require __DIR__ . '/../trace.inc';

(new Trace(WORK . '
class Cart { function price() { work(); } }
function round_trip(Cart $cart) { $cart->price(); }
round_trip(new Cart);
profiler_enable();
round_trip(new Cart);
', OFF))->show();
?>
--EXPECT--
{main};round_trip calls=1 returns=1
{main};round_trip;Cart::price calls=1 returns=1
{main};round_trip;Cart::price;work calls=1 returns=1
