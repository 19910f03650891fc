server_sources += files(
  'causes.c',
  'closures.c',
  'diff.c',
  'names.c',
  'noise.c',
  'route_changes.c',
  'routes.c',
  'statistics.c',
  'stratified_pair.c',
  'tables.c',
)
