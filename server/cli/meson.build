server_sources += files(
  'analysis.c',
  'capture.c',
  'client.c',
  'command.c',
  'commands.c',
  'fleet.c',
  'fleet_request.c',
  'table_heap.c',
  'help.c',
  'outcome.c',
  'table.c',
  'table_lines.c',
  'table_reports.c',
  'table_stack.c',
)

subdir('commands')
