server_sources += files(
  'aggregator.c',
  'cardinality_limiter.c',
  'compact.c',
  'intake.c',
  'journal.c',
  'keep.c',
  'pending_change.c',
  'removal.c',
  'reservoir.c',
  'retention.c',
  'rollup.c',
  'writer.c',
)
