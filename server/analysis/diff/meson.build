server_sources += files(
  'closures.c',
  'diff.c',
  'names.c',
  'noise.c',
  'stratified_pair.c',
  'tables.c',
)
