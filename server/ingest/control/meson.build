server_sources += files(
  'control_plane.c',
  'quota.c',
)
