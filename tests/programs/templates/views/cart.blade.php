{{-- A comment
of two lines --}}
@php (fn () => 1)(); @endphp
@php (fn () => 1 % work())(); @endphp
