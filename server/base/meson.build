server_sources += files(
  'address.c',
  'error.c',
  'file.c',
  'log.c',
  'remote.c',
  'secret.c',
  'units.c',
)
