mod deploy/profiler.ini
