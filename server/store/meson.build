server_sources += files(
  'gather.c',
  'kept.c',
  'kept_scan.c',
  'parcel.c',
  'plan.c',
  'query_groups.c',
  'query_notes.c',
  'query_profiles.c',
  'rows.c',
  'selection.c',
  'source.c',
  'sql.c',
  'sqlite.c',
  'sqlite_read.c',
  'sqlite_statement.c',
  'sqlite_write.c',
  'store.c',
  'summary.c',
)

# The schema's bytes, as the inside of a C array.
server_sources += custom_target(
  input: meson.project_source_root() / 'schema.sql',
  output: 'schema.h',
  command: ['sh', '-c', 'od -An -v -tu1 "$0" | sed "s/[0-9][0-9]*/&,/g"', '@INPUT@'],
  capture: true,
)
