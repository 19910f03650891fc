# Built on demand, by the benchmarks and the long tests that use it.
executable('swarm', 'swarm.c', dependencies: server, build_by_default: false)
executable('history', 'history.c', dependencies: server, build_by_default: false)
executable('month', 'month.c', dependencies: server, build_by_default: false)
executable('releases', 'releases.c', dependencies: server, build_by_default: false)
executable('killed_open', 'killed_open.c', dependencies: server, build_by_default: false)
executable('plant_finding', 'plant_finding.c', dependencies: server, build_by_default: false)

# These are run on ClickHouse.
with_cmocka = [server, dependency('cmocka', required: false, disabler: true)]
executable('store_suite', '../unit/store_test.c', dependencies: with_cmocka, build_by_default: false)
executable('ledger_suite', '../unit/ledger_test.c', dependencies: with_cmocka, build_by_default: false)
executable('rivals', 'rivals.c', dependencies: with_cmocka, build_by_default: false)
