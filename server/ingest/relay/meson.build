server_sources += files(
  'relay.c',
  'report.c',
  'spool.c',
)
