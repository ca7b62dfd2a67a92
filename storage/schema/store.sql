-- The module `store`.

-- It has row ids because SQLite would otherwise read a whole large value to compare its key.
CREATE TABLE store (
  id INTEGER PRIMARY KEY,
  namespace TEXT NOT NULL,
  key BLOB NOT NULL,
  expires INTEGER, -- Microseconds since 1970, or NULL for never.
  value BLOB NOT NULL -- MessagePack. Last, so that the rest can be read without it.
) STRICT;
CREATE UNIQUE INDEX store_by_key ON store (namespace, key);
CREATE INDEX store_by_expiry ON store (namespace, expires) WHERE expires IS NOT NULL;

CREATE TABLE store_namespaces (
  namespace TEXT PRIMARY KEY,
  bytes INTEGER NOT NULL, -- What counts against its limit.
  batch INTEGER NOT NULL -- The number of the last batch of writes that changed it.
) STRICT, WITHOUT ROWID;
