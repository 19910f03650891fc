# The phpize build reads the same list. Only php/ needs PHP, so the rest can be tested alone.
plain_sources = []
php_sources = []
foreach source : fs.read('sources.txt').split()
  if source.startswith('php/')
    php_sources += source
  else
    plain_sources += source
  endif
endforeach

agent_library = static_library('agent', plain_sources, dependencies: [proto, uv, threads], pic: true)
agent = declare_dependency(link_with: agent_library, dependencies: [proto, uv, threads])

php_config = find_program(get_option('php_config'))
php_flags = ['-DFP_DEFAULT_MAX_FRAMES=@0@'.format(get_option('max_frames'))]
foreach flag : run_command(php_config, '--includes', check: true).stdout().split()
  php_flags += '-isystem' + flag.substring(2)
endforeach

shared_module(
  'profiler',
  php_sources,
  name_prefix: '',
  c_args: php_flags + ['-Wno-unused-parameter'],
  dependencies: agent,
)
