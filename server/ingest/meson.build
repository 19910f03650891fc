server_sources += files(
  'ingest.c',
  'status.c',
)

subdir('control')
subdir('listen')
subdir('relay')
subdir('stats')
