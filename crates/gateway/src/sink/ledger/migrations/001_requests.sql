CREATE TABLE requests (
    -- AUTOINCREMENT, so that the id of a pruned row never names another request.
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    -- The request's start, in nanoseconds since 1970 UTC.
    time_ns INTEGER NOT NULL,
    conversation TEXT,
    purpose TEXT NOT NULL,
    agent TEXT,
    directory TEXT,
    route TEXT NOT NULL,
    api TEXT,
    transport TEXT NOT NULL,
    model TEXT,
    status INTEGER,
    complete INTEGER NOT NULL,
    error TEXT,
    -- All four are null when the provider reported no usage.
    input INTEGER,
    cache_read INTEGER,
    cache_write INTEGER,
    output INTEGER,
    cost_usd REAL,
    sent_bytes INTEGER NOT NULL,
    duration_ms INTEGER NOT NULL,
    saved_usd REAL,
    -- From here on, null unless the request missed the cache.
    miss_cause TEXT,
    miss_section TEXT,
    miss_index INTEGER,
    miss_place TEXT,
    miss_guess INTEGER,
    miss_diagnosis TEXT,
    lost_tokens INTEGER,
    lost_usd REAL
) STRICT;

CREATE INDEX requests_by_time ON requests (time_ns);
