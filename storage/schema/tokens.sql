-- The tokens that CreateToken has made. Times are as in scripts.sql.

CREATE TABLE tokens (
  id TEXT NOT NULL PRIMARY KEY,
  hash BLOB NOT NULL,  -- The SHA-256 of its secret.
  namespace TEXT NOT NULL CHECK (namespace <> ''),
  role TEXT NOT NULL,
  label TEXT NOT NULL,
  created INTEGER NOT NULL,
  -- Each of these is the largest integer if the token has no such bound.
  expires INTEGER NOT NULL,
  cpu INTEGER NOT NULL,
  memory INTEGER NOT NULL,
  timeout INTEGER NOT NULL,
  created_by TEXT NOT NULL  -- The id of the token that made it. Empty for the daemon's own.
) STRICT, WITHOUT ROWID;
