# Built on demand, by the benchmarks and the long tests that use it.
executable('swarm', 'swarm.c', dependencies: server, build_by_default: false)
