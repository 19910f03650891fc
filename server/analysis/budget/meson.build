server_sources += files(
  'budget.c',
  'check.c',
)
