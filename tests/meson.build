cmocka = dependency('cmocka')

# Each unit/NAME_test.c is a test. A new one is found when Meson is configured again.
found = run_command('find', 'unit', '-name', '*_test.c', check: true)
foreach source : found.stdout().split()
  name = fs.stem(source)
  # A NAME_starved_test.c makes our allocations fail.
  wrap = name.endswith('_starved_test') ? '-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc' : []
  program = executable(name, source, dependencies: [agent, server, cmocka], link_args: wrap)
  test(name, program, timeout: 120)
endforeach

# Each fuzz/NAME_fuzz.c is a libFuzzer program, which needs clang. tools/fuzz runs them.
if cc.get_id() == 'clang'
  found = run_command('find', '.', '-path', './fuzz/*_fuzz.c', check: true)
  foreach source : found.stdout().split()
    executable(fs.stem(source), source, dependencies: [agent, server], link_args: '-fsanitize=fuzzer')
  endforeach
endif
