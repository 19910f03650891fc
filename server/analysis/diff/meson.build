server_sources += files(
  'closures.c',
  'diff.c',
  'noise.c',
  'stratified_pair.c',
  'tables.c',
)
