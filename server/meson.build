server_needs = [
  proto,
  threads,
  uv,
  dependency('inih'),
  dependency('libcjson'),
  # Only its headers: base/libcurl.c loads it when it is needed.
  dependency('libcurl', version: '>=7.80').partial_dependency(compile_args: true),
  dependency('libmicrohttpd'),
  dependency('libprotobuf-c'),
  dependency('sqlite3'),
  dependency('zlib'),
]

server_sources = []
subdir('base')
subdir('store')
subdir('analysis')
subdir('ingest')
subdir('findings')
subdir('http')
subdir('cli')

server_library = static_library('server', server_sources, dependencies: server_needs)
server = declare_dependency(link_with: server_library, dependencies: server_needs)

fleetprof = executable('fleetprof', 'cli/main.c', dependencies: server, install: true)
