server_sources += files(
  'control_plane.c',
  'directives.c',
  'dispatch.c',
  'quota.c',
)
