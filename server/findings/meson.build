server_sources += files(
  'finding.c',
  'storage.c',
  'watch.c',
  'watcher.c',
)
