server_sources += files(
  'finding.c',
  'message.c',
  'setup.c',
  'storage.c',
  'watch.c',
  'watcher.c',
  'webhook.c',
)
