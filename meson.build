project(
  'fleetprof',
  'c',
  version: run_command(
    'sed', '-n', 's/^#define FP_VERSION "\\(.*\\)"/\\1/p', files('proto/version.h'),
    check: true,
  ).stdout().strip(),
  meson_version: '>=0.61',
  default_options: ['c_std=gnu11', 'warning_level=2', 'optimization=3', 'debug=true'],
)

fs = import('fs')
cc = meson.get_compiler('c')
root = include_directories('.')
add_project_arguments('-D_GNU_SOURCE', '-fno-math-errno', '-fvisibility=hidden', language: 'c')

# Fields that a row leaves out are zero by design, and each compiler objects to different ones.
add_project_arguments('-Wno-missing-field-initializers', language: 'c')

# Inlining across files makes ingest a tenth faster. With clang it would need a linker plug-in.
if cc.get_id() == 'gcc' and get_option('optimization') == '3'
  add_project_arguments('-flto=auto', language: 'c')
  add_project_link_arguments('-flto=auto', language: 'c')
endif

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
