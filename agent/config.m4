dnl Autoconf clears away core dumps with "rm core", which here names a folder of sources.
m4_divert_text([DEFAULTS], [rm() {
  for profiler_word; do
    shift
    test "$profiler_word" = core || set -- "$[]@" "$profiler_word"
  done
  command rm "$[]@"
}])

PHP_ARG_ENABLE([profiler],
  [whether to enable the fleetprof profiler],
  [AS_HELP_STRING([--enable-profiler], [Enable the fleetprof profiler])],
  [yes])

PHP_ARG_WITH([profiler-max-frames],
  [for the default of profiler.max_frames],
  [AS_HELP_STRING([--with-profiler-max-frames=N],
    [Size of the profiler's buffer, in distinct call paths @<:@262144@:>@])],
  [262144],
  [no])

if test "$PHP_PROFILER" != "no"; then
  if ! test "$PHP_PROFILER_MAX_FRAMES" -ge 16 2>/dev/null ||
     ! test "$PHP_PROFILER_MAX_FRAMES" -le 2000000; then
    AC_MSG_ERROR([--with-profiler-max-frames takes a number from 16 to 2000000])
  fi

  PKG_CHECK_MODULES([PROFILER], [libuv libsodium libxxhash libzstd])
  PHP_EVAL_LIBLINE([$PROFILER_LIBS], [PROFILER_SHARED_LIBADD])
  PHP_ADD_LIBRARY([m], [1], [PROFILER_SHARED_LIBADD])
  PHP_ADD_LIBRARY([pthread], [1], [PROFILER_SHARED_LIBADD])
  PHP_SUBST([PROFILER_SHARED_LIBADD])

  profiler_root=`cd "$abs_srcdir/.." && pwd`
  profiler_flags="$PROFILER_CFLAGS -I$profiler_root -D_GNU_SOURCE -std=gnu11 -fno-math-errno \
    -fvisibility=hidden -DFP_DEFAULT_MAX_FRAMES=$PHP_PROFILER_MAX_FRAMES"
  profiler_sources=`cat "$abs_srcdir/sources.txt" | xargs`
  proto_sources=`cat "$profiler_root/proto/sources.txt" | xargs`

  dnl PHP_NEW_EXTENSION cuts a path at its first dot, so ../proto is added apart, and first.
  PHP_ADD_SOURCES_X([../proto], [$proto_sources], [$profiler_flags -DZEND_COMPILE_DL_EXT=1],
    [shared_objects_profiler], [yes])
  PHP_NEW_EXTENSION([profiler], [$profiler_sources], [yes], [], [$profiler_flags])
  for profiler_folder in `dirname $profiler_sources | sort -u`; do
    PHP_ADD_BUILD_DIR([$ext_builddir/$profiler_folder])
  done
fi
