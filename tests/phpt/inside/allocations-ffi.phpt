--TEST--
FFI::free() works while allocations are counted
--EXTENSIONS--
ffi
--ENV--
USE_ZEND_ALLOC=1
--FILE--
<?php
$delta = profiler_delta(function () {
    $ffi = FFI::cdef();
    $pointer = $ffi->cast('int *', $ffi->new('int[8]', false));
    FFI::free($pointer);
    FFI::free($ffi->new('int *', false));
});
var_dump($delta['allocations'] > 0);
?>
--EXPECT--
bool(true)
