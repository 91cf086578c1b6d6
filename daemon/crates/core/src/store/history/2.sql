-- The currency of `cost`. XXX marks a sum of several.
ALTER TABLE requests ADD COLUMN currency TEXT NOT NULL DEFAULT 'USD';
