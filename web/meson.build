web_assets = custom_target(
  'web',
  input: 'build.js',
  output: ['app.js', 'app.css', 'index.html', 'icon.svg', 'text.woff2'],
  depfile: 'app.d',
  command: [find_program('node'), '@INPUT@', '@OUTDIR@'],
)
