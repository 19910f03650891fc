server_sources += files(
  'pprof.c',
  'stacks.c',
  'svg.c',
  'xhprof.c',
)
