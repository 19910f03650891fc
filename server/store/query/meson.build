server_sources += files(
  'arrivals.c',
  'breakdown_scan.c',
  'counts.c',
  'estimate.c',
  'fallback.c',
  'groups.c',
  'kept_scan.c',
  'notes.c',
  'profiles.c',
  'releases.c',
  'source.c',
  'tree_sum.c',
)
