server_sources += files(
  'delivery_stats.c',
  'delivery_stats_codec.c',
)
