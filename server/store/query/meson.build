server_sources += files(
  'arrivals.c',
  'groups.c',
  'kept_scan.c',
  'notes.c',
  'profiles.c',
  'source.c',
)
