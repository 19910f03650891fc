server_sources += files(
  'functions.c',
  'ranking.c',
  'spans.c',
  'statements.c',
  'top_nodes.c',
  'tree.c',
)
