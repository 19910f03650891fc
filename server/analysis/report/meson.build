server_sources += files(
  'cost.c',
  'functions.c',
  'heap.c',
  'lines.c',
  'ranking.c',
  'span_callers.c',
  'spans.c',
  'statements.c',
  'top_nodes.c',
  'tree.c',
)
