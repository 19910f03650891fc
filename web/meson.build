# So that a fresh checkout builds with Meson alone. tools/setup keeps the packages up to date.
if not fs.is_dir('../node_modules')
  message('Installing the npm packages of package-lock.json')
  run_command(
    find_program('npm'), 'ci', '--prefix', meson.project_source_root(), '--ignore-scripts',
    check: true,
  )
endif

web_assets = custom_target(
  'web',
  input: 'build.js',
  output: ['app.js', 'app.css', 'index.html', 'icon.svg', 'text.woff2'],
  depfile: 'app.d',
  command: [find_program('node'), '@INPUT@', '@OUTDIR@'],
)
