server_sources += files(
  'groups.c',
  'kept_scan.c',
  'notes.c',
  'profiles.c',
  'source.c',
)
