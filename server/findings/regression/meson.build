server_sources += files(
  'consensus.c',
  'detector.c',
  'explain.c',
  'judge.c',
  'minute.c',
  'recovery.c',
  'survey.c',
  'timeline.c',
  'trial.c',
)
