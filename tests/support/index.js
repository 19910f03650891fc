// What the end-to-end tests, browser tests and benchmarks share.
//
// Whatever starts a process takes a scope first: node:test's `t`, or a `Scope`. The process is
// stopped when the scope ends, and at the latest when Node exits.

export * from "./browser.js";
export * from "./clickhouse.js";
export * from "./collector.js";
export * from "./fastcgi.js";
export * from "./figures.js";
export * from "./foreign.js";
export * from "./history.js";
export * from "./hot-lines.js";
export * from "./http.js";
export * from "./incident.js";
export * from "./mariadb.js";
export * from "./paths.js";
export * from "./php.js";
export * from "./php-servers.js";
export * from "./phpt.js";
export * from "./planted-findings.js";
export * from "./postgresql.js";
export * from "./process.js";
export * from "./programs.js";
export * from "./redis.js";
export * from "./repeated-queries.js";
export * from "./setups.js";
export * from "./slow-wordpress.js";
export * from "./sqlite.js";
export * from "./stored.js";
export * from "./stores.js";
export * from "./traffic.js";
export * from "./wait.js";
