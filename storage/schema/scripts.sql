-- Jobs and services. Times are nanoseconds, and points in time count from 1970.
-- An `owner` is a job's id, or "service/" and a service's name.

CREATE TABLE services (
  namespace TEXT NOT NULL,
  name TEXT NOT NULL,
  version INTEGER NOT NULL,
  deployed INTEGER NOT NULL,
  workers INTEGER NOT NULL,
  PRIMARY KEY (namespace, name)
) STRICT, WITHOUT ROWID;

CREATE TABLE jobs (
  namespace TEXT NOT NULL,
  id TEXT NOT NULL,
  name BLOB NOT NULL,
  submitted INTEGER NOT NULL,
  runs INTEGER NOT NULL,
  -- The rest is NULL until the job has ended.
  ended INTEGER,
  end_number INTEGER,  -- Counts the jobs of the namespace as they end.
  bytes INTEGER,       -- Of its outcome and its events.
  position INTEGER,    -- The sum of `bytes` over the jobs of the namespace that ended before it.
  error_kind TEXT,     -- Stays NULL if it succeeded.
  cpu INTEGER,
  elapsed INTEGER,
  peak_memory INTEGER,
  progress_done REAL,
  progress_total REAL,
  PRIMARY KEY (namespace, id)
) STRICT, WITHOUT ROWID;

CREATE INDEX jobs_by_start ON jobs (namespace, submitted) WHERE ended IS NOT NULL;
CREATE INDEX jobs_by_end_number ON jobs (namespace, end_number) WHERE ended IS NOT NULL;
CREATE INDEX jobs_by_end ON jobs (ended) WHERE ended IS NOT NULL;

-- The large parts of how a job ended, which a listing need not read.
CREATE TABLE outcomes (
  namespace TEXT NOT NULL,
  owner TEXT NOT NULL,
  value BLOB NOT NULL,  -- In MessagePack: the results, or the table that was passed to `error`.
  message BLOB NOT NULL,
  traceback BLOB NOT NULL,
  PRIMARY KEY (namespace, owner)
) STRICT;

-- What it takes to start a service or a job again. Only an unfinished job with `restart` has one.
CREATE TABLE sources (
  namespace TEXT NOT NULL,
  owner TEXT NOT NULL,
  file BLOB NOT NULL,
  cpu INTEGER NOT NULL,
  memory INTEGER NOT NULL,
  timeout INTEGER NOT NULL,
  isolated INTEGER NOT NULL,
  source BLOB NOT NULL,
  arguments BLOB NOT NULL,
  PRIMARY KEY (namespace, owner)
) STRICT;

CREATE TABLE modules (
  namespace TEXT NOT NULL,
  owner TEXT NOT NULL,
  name BLOB NOT NULL,
  file BLOB NOT NULL,
  source BLOB NOT NULL,
  PRIMARY KEY (namespace, owner, name)
) STRICT;

-- One row for each job and service, with the number and position of its last event.
CREATE TABLE logs (
  namespace TEXT NOT NULL,
  owner TEXT NOT NULL,
  number INTEGER NOT NULL DEFAULT 0,
  position INTEGER NOT NULL DEFAULT 0,
  PRIMARY KEY (namespace, owner)
) STRICT, WITHOUT ROWID;

CREATE TABLE events (
  namespace TEXT NOT NULL,
  owner TEXT NOT NULL,
  number INTEGER NOT NULL,
  position INTEGER NOT NULL,  -- The bytes that the log has had, up to the end of this event.
  time INTEGER NOT NULL,
  kind TEXT NOT NULL,  -- "output", "emitted", or the level of a log line.
  payload BLOB NOT NULL,
  PRIMARY KEY (namespace, owner, number)
) STRICT;
