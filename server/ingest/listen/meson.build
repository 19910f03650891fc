server_sources += files(
  'commit_buffer.c',
  'crash_recovery.c',
  'datagrams.c',
  'dispatch.c',
  'killed.c',
  'listener.c',
  'reassembly.c',
  'running_table.c',
  'streams.c',
)
