-- The transient events just before this one, which have no rows of their own: JSON lines, compressed with zlib.
ALTER TABLE events ADD COLUMN earlier BLOB;
