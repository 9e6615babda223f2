-- A ledger as format 1 wrote it. Frozen: every later release must open it.
PRAGMA journal_mode = WAL;
PRAGMA user_version = 1;
CREATE TABLE requests (
    id INTEGER PRIMARY KEY AUTOINCREMENT, time_ns INTEGER NOT NULL, conversation TEXT, purpose TEXT NOT NULL,
    agent TEXT, directory TEXT, route TEXT NOT NULL, api TEXT, transport TEXT NOT NULL, model TEXT,
    status INTEGER, complete INTEGER NOT NULL, error TEXT, input INTEGER, cache_read INTEGER,
    cache_write INTEGER, output INTEGER, cost_usd REAL, sent_bytes INTEGER NOT NULL, duration_ms INTEGER NOT NULL,
    saved_usd REAL, miss_cause TEXT, miss_section TEXT, miss_index INTEGER, miss_place TEXT, miss_guess INTEGER,
    miss_diagnosis TEXT, lost_tokens INTEGER, lost_usd REAL
) STRICT;
CREATE INDEX requests_by_time ON requests (time_ns);
INSERT INTO requests VALUES (
    7, 1798200000123456789, 'c0ffee', 'main', 'pi', '/srv/café', 'anthropic', 'messages', 'http',
    'claude-opus-5-5', 200, 1, 'overloaded_error', 1, 2, 3, 4, 0.25, 5, 6,
    0.5, 'tools_added', 'tools', 8, 'tool 8 (grep)', 1, 'tools_changed', 9, 0.75
);
