server_sources += files(
  'answer.c',
  'frames.c',
  'json.c',
  'merge_set.c',
  'pipeline.c',
  'quantity.c',
  'stages.c',
  'text_lines.c',
  'timings.c',
  'view.c',
  'walk.c',
)

subdir('budget')
subdir('diff')
subdir('export')
subdir('import')
subdir('report')
subdir('transform')
