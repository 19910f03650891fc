server_sources += files(
  'backup.c',
  'client.c',
  'command.c',
  'commands.c',
  'doctor.c',
  'doctor_php.c',
  'fleet.c',
  'help.c',
  'manual.c',
  'serve.c',
)
