server_sources += files(
  'access.c',
  'audit_log.c',
  'call.c',
  'caller.c',
  'changes.c',
  'connections.c',
  'groups.c',
  'metrics.c',
  'named_tokens.c',
  'people.c',
  'profiles.c',
  'readers.c',
  'reply.c',
  'reports.c',
  'routes.c',
  'server.c',
  'sign_in.c',
  'status.c',
  'viewer.c',
)

server_sources += custom_target(
  'assets.c',
  input: web_assets,
  output: 'assets.c',
  command: [find_program('embed.sh'), '@INPUT@'],
  capture: true,
)
