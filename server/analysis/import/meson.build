server_sources += files(
  'call_graph.c',
  'call_log.c',
  'callgrind.c',
  'callgrind_names.c',
  'estimate.c',
  'folded.c',
  'formats.c',
  'import.c',
  'input.c',
  'pprof.c',
  'reading.c',
  'serialized.c',
  'speedscope.c',
  'stacks.c',
  'xhprof.c',
)

server_sources += custom_target(
  'pprof-messages',
  input: 'pprof.proto',
  output: ['pprof.pb-c.c', 'pprof.pb-c.h'],
  command: [find_program('protoc-c'), '--c_out=@OUTDIR@', '-I@CURRENT_SOURCE_DIR@', '@INPUT@'],
)
