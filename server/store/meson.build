server_sources += files(
  'breakdown.c',
  'breakdown_reader.c',
  'copy.c',
  'damage.c',
  'fair_sample.c',
  'fetch.c',
  'journal_entry.c',
  'kept.c',
  'migration.c',
  'parallel_merge.c',
  'plan.c',
  'prune.c',
  'rows.c',
  'selection.c',
  'sql.c',
  'store.c',
  'summary.c',
)

subdir('clickhouse')
subdir('query')
subdir('sqlite')
subdir('write')

server_sources += custom_target(
  input: meson.project_source_root() / 'schema.sql',
  output: 'schema.c',
  command: [
    'sh', '-c',
    'echo "const char fp_schema_sql[] = {" $(od -An -v -tu1 "$0" | sed "s/[0-9][0-9]*/&,/g") "0};"',
    '@INPUT@',
  ],
  capture: true,
)
