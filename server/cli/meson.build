server_sources += files(
  'client.c',
  'command.c',
  'commands.c',
  'help.c',
)
