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
