-- What a listing needs, so that it loads no log. All of it follows from the log.
CREATE TABLE sessions (
    key INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    name TEXT,
    parent_id TEXT,
    cwd TEXT NOT NULL,
    -- Microseconds since 1970.
    active_at INTEGER NOT NULL,
    closed INTEGER NOT NULL,
    -- Something in the log is still open, and a start must close it.
    busy INTEGER NOT NULL,
    summary TEXT NOT NULL
) STRICT;
CREATE INDEX sessions_by_name ON sessions (name) WHERE name IS NOT NULL;
CREATE INDEX sessions_by_parent ON sessions (parent_id, active_at);
CREATE INDEX sessions_by_folder ON sessions (cwd, active_at) WHERE parent_id IS NULL;
CREATE INDEX busy_sessions ON sessions (key) WHERE busy;

-- Events, as clients get them.
CREATE TABLE events (
    session INTEGER NOT NULL,
    seq INTEGER NOT NULL,
    -- A delta or live output, which a later event replaces.
    transient INTEGER NOT NULL,
    json TEXT NOT NULL
) STRICT;
CREATE UNIQUE INDEX events_in_order ON events (session, seq);

-- What only the daemon and the model need. Each comes after the event `after_seq`, in row order.
CREATE TABLE asides (
    number INTEGER PRIMARY KEY,
    session INTEGER NOT NULL,
    after_seq INTEGER NOT NULL,
    json TEXT NOT NULL
) STRICT;
CREATE INDEX asides_in_order ON asides (session);

-- Large values that asides refer to, by their SHA-256. They are read only when used.
CREATE TABLE blobs (
    session INTEGER NOT NULL,
    digest TEXT NOT NULL,
    data BLOB NOT NULL,
    PRIMARY KEY (session, digest)
) STRICT;

-- What a session's armed automations remember and wait for. Each firing replaces it.
CREATE TABLE agendas (
    session INTEGER PRIMARY KEY,
    json TEXT NOT NULL
) STRICT;

-- The newest firings of each automation in each session.
CREATE TABLE firings (
    number INTEGER PRIMARY KEY,
    session INTEGER NOT NULL,
    name TEXT NOT NULL,
    json TEXT NOT NULL
) STRICT;
CREATE INDEX firings_by_name ON firings (session, name);
