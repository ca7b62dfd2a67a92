-- What the jobs and services of each namespace take, for its share of the disk. A row counts for its
-- large columns and a guess at the rest. Those columns are never updated, nor a row replaced.

CREATE TABLE script_bytes (
  namespace TEXT PRIMARY KEY,
  bytes INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- Every job and service has a log from before its other rows until after them.
CREATE TRIGGER log_added AFTER INSERT ON logs BEGIN
  INSERT INTO script_bytes VALUES (new.namespace, 256)
  ON CONFLICT DO UPDATE SET bytes = bytes + 256;
END;
CREATE TRIGGER log_removed AFTER DELETE ON logs BEGIN
  UPDATE script_bytes SET bytes = bytes - 256 WHERE namespace = old.namespace;
  DELETE FROM script_bytes WHERE namespace = old.namespace AND bytes = 0;
END;

CREATE TRIGGER event_added AFTER INSERT ON events BEGIN
  UPDATE script_bytes
  SET bytes = bytes + 96 + length(new.payload)
  WHERE namespace = new.namespace;
END;
CREATE TRIGGER event_removed AFTER DELETE ON events BEGIN
  UPDATE script_bytes
  SET bytes = bytes - 96 - length(old.payload)
  WHERE namespace = old.namespace;
END;

CREATE TRIGGER outcome_added AFTER INSERT ON outcomes BEGIN
  UPDATE script_bytes
  SET bytes = bytes + 96 + length(new.value) + length(new.message) + length(new.traceback)
  WHERE namespace = new.namespace;
END;
CREATE TRIGGER outcome_removed AFTER DELETE ON outcomes BEGIN
  UPDATE script_bytes
  SET bytes = bytes - 96 - length(old.value) - length(old.message) - length(old.traceback)
  WHERE namespace = old.namespace;
END;

CREATE TRIGGER source_added AFTER INSERT ON sources BEGIN
  UPDATE script_bytes
  SET bytes = bytes + 96 + length(new.source) + length(new.arguments)
  WHERE namespace = new.namespace;
END;
CREATE TRIGGER source_removed AFTER DELETE ON sources BEGIN
  UPDATE script_bytes
  SET bytes = bytes - 96 - length(old.source) - length(old.arguments)
  WHERE namespace = old.namespace;
END;

CREATE TRIGGER module_added AFTER INSERT ON modules BEGIN
  UPDATE script_bytes
  SET bytes = bytes + 96 + length(new.name) + length(new.file) + length(new.source)
  WHERE namespace = new.namespace;
END;
CREATE TRIGGER module_removed AFTER DELETE ON modules BEGIN
  UPDATE script_bytes
  SET bytes = bytes - 96 - length(old.name) - length(old.file) - length(old.source)
  WHERE namespace = old.namespace;
END;
