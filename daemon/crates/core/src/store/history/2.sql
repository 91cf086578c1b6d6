-- The currency of `cost`. XXX marks a sum of several.
ALTER TABLE requests ADD COLUMN currency TEXT NOT NULL DEFAULT 'USD';

-- What a day had cost when the history was cleared, which still counts against the day's cap.
CREATE TABLE cleared_costs (day TEXT NOT NULL, cost REAL NOT NULL, currency TEXT NOT NULL) STRICT;
