// Keeps SQLite's write-ahead log short. Only the thread that writes uses it.

#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "storage/connection.h"

namespace luad::storage {

// SQLite's own checkpoints run inside a commit, which delays its answer, and they never wait for
// readers, so that steady reading can make the log grow for ever.
class WriteAheadLog {
 public:
  WriteAheadLog(Connection& writer, uint64_t limit_bytes)
      : writer_(writer), limit_bytes_(limit_bytes) {}

  // Turns the log on. An error stays in the connection.
  void Start();

  // Before a transaction: an error if the log is at its limit and cannot be emptied.
  absl::Status MakeRoom();
  // After one: empties the log if it is time to.
  void Trim();

 private:
  absl::Status Checkpoint();

  Connection& writer_;
  uint64_t limit_bytes_;
  uint64_t page_bytes_ = 0;
  uint64_t bytes_ = 0;
  uint64_t bytes_at_failure_ = 0;  // When a checkpoint last failed.
};

}  // namespace luad::storage
