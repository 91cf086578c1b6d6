-- Sums for each day, so that the file and a report grow with the days and not with the requests.
-- A day is written as 2026-12-25.

CREATE TABLE requests (
    day TEXT NOT NULL,
    project TEXT NOT NULL,
    model TEXT NOT NULL,
    agent_type TEXT NOT NULL,
    count INTEGER NOT NULL,
    input_tokens INTEGER NOT NULL,
    cached_tokens INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL,
    -- Null while no request had a price.
    cost REAL,
    PRIMARY KEY (day, project, model, agent_type)
) STRICT, WITHOUT ROWID;

CREATE TABLE calls (
    day TEXT NOT NULL,
    tool TEXT NOT NULL,
    count INTEGER NOT NULL,
    errors INTEGER NOT NULL,
    characters INTEGER NOT NULL,
    PRIMARY KEY (day, tool)
) STRICT, WITHOUT ROWID;

CREATE TABLE turns (
    day TEXT NOT NULL,
    agent_type TEXT NOT NULL,
    outcome TEXT NOT NULL,
    count INTEGER NOT NULL,
    PRIMARY KEY (day, agent_type, outcome)
) STRICT, WITHOUT ROWID;
