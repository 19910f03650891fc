server_sources += files(
  'migrate.c',
  'migrations.c',
  'read.c',
  'sqlite.c',
  'statement.c',
  'verify.c',
  'write.c',
)
