server_sources += files(
  'budget.c',
  'check.c',
  'judge.c',
  'latencies.c',
)
