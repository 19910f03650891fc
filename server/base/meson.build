server_sources += files(
  'address.c',
  'cjson.c',
  'curl.c',
  'error.c',
  'file.c',
  'gzip.c',
  'log.c',
  'periodic_task.c',
  'remote.c',
  'secret.c',
  'thread.c',
  'units.c',
)
