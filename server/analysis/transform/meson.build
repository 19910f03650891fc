server_sources += files(
  'frames.c',
  'invert.c',
  'remap.c',
  'tree.c',
)
