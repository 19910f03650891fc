server_sources += files(
  'error.c',
)
