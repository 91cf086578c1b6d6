CREATE TABLE trees (id INTEGER PRIMARY KEY AUTOINCREMENT, root BLOB NOT NULL UNIQUE);

-- A tree stays for as long as one of these sessions exists.
CREATE TABLE users (
    tree INTEGER NOT NULL,
    session TEXT NOT NULL,
    PRIMARY KEY (tree, session)
) WITHOUT ROWID;

-- The folder is relative to the tree's root.
CREATE TABLE entries (
    tree INTEGER NOT NULL,
    folder BLOB NOT NULL,
    name BLOB NOT NULL,
    entry TEXT NOT NULL,
    digest TEXT,
    PRIMARY KEY (tree, folder, name)
) WITHOUT ROWID;
CREATE INDEX entries_by_digest ON entries (digest);

CREATE TABLE contents (digest TEXT PRIMARY KEY, compressed BLOB NOT NULL);

CREATE TABLE marks (id INTEGER PRIMARY KEY, tree INTEGER NOT NULL, mark TEXT NOT NULL);

CREATE TABLE journal (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    tree INTEGER NOT NULL,
    session TEXT NOT NULL,
    run TEXT,
    path BLOB NOT NULL,
    before TEXT,
    after TEXT,
    before_digest TEXT,
    after_digest TEXT,
    is_uncertain INTEGER NOT NULL
);
CREATE INDEX journal_by_before ON journal (before_digest);
CREATE INDEX journal_by_after ON journal (after_digest);

PRAGMA user_version = 1;
