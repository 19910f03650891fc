-- The SQLite store. docs/storage.md explains it. Times are Unix microseconds unless named _s.
-- Large values have tables of their own, so that scanning their heads stays quick.
-- A checksum is NULL in a row that was written under schema 1.
-- This creates a new store. server/store/sqlite/migrations.c brings an older one to the same tables.

PRAGMA application_id = 1718645350; -- "fprf"
PRAGMA user_version = 2;

-- The journal: one entry for each delivery.
CREATE TABLE journal (
	slot INTEGER PRIMARY KEY,
	origin INTEGER NOT NULL,
	sequence INTEGER NOT NULL,
	arrived_us INTEGER NOT NULL,
	first_us INTEGER NOT NULL,
	last_us INTEGER NOT NULL,
	bytes INTEGER NOT NULL,
	aggregated INTEGER NOT NULL DEFAULT 0,
	checksum INTEGER
);
CREATE INDEX journal_to_aggregate ON journal (origin, sequence) WHERE aggregated = 0;
CREATE TABLE journal_batches (slot INTEGER PRIMARY KEY, batches BLOB NOT NULL);

-- The highest sequence stored from each origin.
CREATE TABLE watermarks (
	origin INTEGER PRIMARY KEY,
	sequence INTEGER NOT NULL,
	written_us INTEGER NOT NULL,
	checksum INTEGER
);

-- The rollups.
CREATE TABLE windows (
	id INTEGER NOT NULL,
	tier INTEGER NOT NULL,
	start_us INTEGER NOT NULL,
	written_us INTEGER NOT NULL,
	parts INTEGER NOT NULL,
	bytes INTEGER NOT NULL,
	checksum INTEGER,
	PRIMARY KEY (start_us, id)
) WITHOUT ROWID;

CREATE TABLE rollups (
	window_id INTEGER NOT NULL,
	id INTEGER NOT NULL,
	scope INTEGER NOT NULL,
	kind INTEGER NOT NULL,
	name TEXT NOT NULL,
	app TEXT NOT NULL,
	release_name TEXT NOT NULL,
	type TEXT NOT NULL,
	summary BLOB NOT NULL,
	bytes INTEGER NOT NULL,
	checksum INTEGER,
	PRIMARY KEY (window_id, scope, name, id)
) WITHOUT ROWID;
CREATE TABLE trees (id INTEGER PRIMARY KEY, tree BLOB NOT NULL);

-- Kept requests. order_id is the trace request that asked for one, or 0.
CREATE TABLE requests (
	slot INTEGER PRIMARY KEY,
	id BLOB NOT NULL,
	part INTEGER NOT NULL,
	unix_us INTEGER NOT NULL,
	kind INTEGER NOT NULL,
	flags INTEGER NOT NULL,
	http_status INTEGER NOT NULL,
	order_id INTEGER NOT NULL,
	requests INTEGER NOT NULL,
	errors INTEGER NOT NULL,
	wall_ns INTEGER NOT NULL,
	cpu_ns INTEGER NOT NULL,
	latency_ns INTEGER NOT NULL,
	peak_bytes INTEGER NOT NULL,
	retained_bytes INTEGER NOT NULL,
	counted INTEGER NOT NULL,
	origin INTEGER NOT NULL,
	safe_until_us INTEGER NOT NULL,
	method TEXT NOT NULL,
	route TEXT NOT NULL,
	host TEXT NOT NULL,
	labels BLOB NOT NULL,
	shape_id INTEGER NOT NULL,
	bytes INTEGER NOT NULL,
	checksum INTEGER
);
CREATE UNIQUE INDEX by_id ON requests (id, part);
CREATE INDEX by_time ON requests (unix_us);
CREATE INDEX by_route ON requests (route, unix_us);
CREATE INDEX by_host ON requests (host, unix_us);
CREATE INDEX by_order ON requests (order_id, unix_us) WHERE order_id != 0;
CREATE INDEX by_trace ON requests (unix_us) WHERE kind = 1;
CREATE INDEX by_failure ON requests (unix_us) WHERE errors > 0 OR http_status >= 500;
CREATE INDEX by_shape ON requests (shape_id) WHERE shape_id != 0;
-- The labels of a request that has a trace id start with "trace id", a NUL and that id.
CREATE INDEX by_trace_id ON requests (substr(labels, 1, 42), unix_us)
	WHERE substr(labels, 1, 9) = x'747261636520696400';
-- The largest of any range are among the largest of each of its hours.
CREATE INDEX by_wall_ns ON requests (unix_us / 3600000000, wall_ns);
CREATE INDEX by_latency_ns ON requests (unix_us / 3600000000, latency_ns);
CREATE INDEX by_cpu_ns ON requests (unix_us / 3600000000, cpu_ns);
CREATE INDEX by_peak_bytes ON requests (unix_us / 3600000000, peak_bytes);
CREATE INDEX by_retained_bytes ON requests (unix_us / 3600000000, retained_bytes);
CREATE TABLE bodies (slot INTEGER PRIMARY KEY, body BLOB NOT NULL);
CREATE TABLE shapes (id INTEGER PRIMARY KEY, shape BLOB NOT NULL);

-- Pins, trace requests, pauses and delivery stats.
CREATE TABLE states (
	name TEXT PRIMARY KEY,
	value BLOB NOT NULL,
	expires_s INTEGER NOT NULL,
	checksum INTEGER
);

-- One row. The journal still has every request that counts after trimmed_us.
CREATE TABLE totals (request_bytes INTEGER NOT NULL, trimmed_us INTEGER NOT NULL);
INSERT INTO totals VALUES (0, -1);

CREATE TRIGGER entry_removed AFTER DELETE ON journal BEGIN
	DELETE FROM journal_batches WHERE slot = old.slot;
	UPDATE totals SET trimmed_us = max(trimmed_us, old.last_us);
END;

CREATE TRIGGER window_removed AFTER DELETE ON windows BEGIN
	DELETE FROM trees WHERE id IN (SELECT id FROM rollups WHERE window_id = old.id);
	DELETE FROM rollups WHERE window_id = old.id;
END;

-- 500 bytes stand for a request's head and its index entries.
CREATE TRIGGER request_added AFTER INSERT ON requests BEGIN
	UPDATE totals SET request_bytes = request_bytes + new.bytes + 500;
END;

CREATE TRIGGER request_removed AFTER DELETE ON requests BEGIN
	UPDATE totals SET request_bytes = request_bytes - old.bytes - 500;
	DELETE FROM bodies WHERE slot = old.slot;
	DELETE FROM shapes WHERE id = old.shape_id
		AND NOT EXISTS (SELECT 1 FROM requests WHERE shape_id = old.shape_id AND shape_id != 0);
END;

CREATE TRIGGER shape_added AFTER INSERT ON shapes BEGIN
	UPDATE totals SET request_bytes = request_bytes + length(new.shape);
END;

CREATE TRIGGER shape_removed AFTER DELETE ON shapes BEGIN
	UPDATE totals SET request_bytes = request_bytes - length(old.shape);
END;
