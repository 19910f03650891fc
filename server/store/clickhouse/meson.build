server_sources += files(
  'clickhouse.c',
  'cluster.c',
  'ddl.c',
  'journal.c',
  'migrate.c',
  'read.c',
  'schema.c',
  'sweep.c',
  'wire.c',
  'write.c',
)
