cmocka = dependency('cmocka')

# Each unit/NAME_test.c is a test. A new one is found when Meson is configured again.
found = run_command('find', 'unit', '-name', '*_test.c', check: true)
foreach source : found.stdout().split()
  name = fs.stem(source)
  test(name, executable(name, source, dependencies: [agent, server, cmocka]), timeout: 120)
endforeach
