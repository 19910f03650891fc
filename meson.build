project(
  'fleetprof',
  'c',
  version: run_command(
    'sed', '-n', 's/^#define FP_VERSION "\\(.*\\)"/\\1/p', files('proto/version.h'),
    check: true,
  ).stdout().strip(),
  meson_version: '>=0.61',
  default_options: ['c_std=gnu11', 'warning_level=2', 'optimization=2', 'debug=true'],
)

fs = import('fs')
cc = meson.get_compiler('c')
root = include_directories('.')
add_project_arguments('-D_GNU_SOURCE', '-fno-math-errno', '-fvisibility=hidden', language: 'c')

threads = dependency('threads')
uv = dependency('libuv')

subdir('proto')
if not get_option('agent').disabled()
  subdir('agent')
endif
if not get_option('server').disabled()
  subdir('web')
  subdir('server')
  subdir('tests/tools')
endif
if get_option('tests')
  subdir('tests')
endif
