server_sources += files(
  'selection.c',
  'summary.c',
)
