server_sources += files(
  'folded.c',
  'import.c',
)
