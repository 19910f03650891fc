server_sources += files(
  'read.c',
  'sqlite.c',
  'statement.c',
  'write.c',
)
