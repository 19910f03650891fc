server_sources += files(
  'commit_buffer.c',
  'crash_recovery.c',
  'datagrams.c',
  'dispatch.c',
  'listener.c',
  'reassembly.c',
  'streams.c',
)
