proto_needs = [
  dependency('libsodium'),
  dependency('libxxhash'),
  dependency('libzstd'),
  cc.find_library('m'),
]

# The phpize build reads the same list.
proto_library = static_library(
  'proto',
  fs.read('sources.txt').split(),
  dependencies: proto_needs,
  include_directories: root,
  pic: true,
)
proto = declare_dependency(
  link_with: proto_library,
  dependencies: proto_needs,
  include_directories: root,
)
