server_sources += files(
  'directives.c',
  'ingest.c',
  'running.c',
  'status.c',
)

subdir('control')
subdir('listen')
subdir('relay')
subdir('stats')
