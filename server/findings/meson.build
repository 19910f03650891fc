server_sources += files(
  'errors.c',
  'evidence.c',
  'finding.c',
  'leak.c',
  'n_plus_one.c',
  'message.c',
  'setup.c',
  'storage.c',
  'watch.c',
  'watcher.c',
  'webhook.c',
)

subdir('regression')
