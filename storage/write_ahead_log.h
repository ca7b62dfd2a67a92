// Keeps SQLite's write-ahead log short. Only the thread that writes uses it.

#pragma once

#include <chrono>
#include <cstdint>
#include <utility>

#include "absl/status/status.h"
#include "storage/connection.h"
#include "storage/disk_room.h"

namespace luad::storage {

// SQLite's own checkpoints run inside a commit, which delays its answer, and they never wait for
// readers, so that steady reading can make the log grow for ever.
class WriteAheadLog {
 public:
  WriteAheadLog(Connection& writer, DiskRoom& room, uint64_t limit_bytes, Warn warn)
      : writer_(writer), room_(room), limit_bytes_(limit_bytes), warn_(std::move(warn)) {}

  // Takes charge of a log that is on. An error stays in the connection.
  void Start();
  // Leaves the log empty, but with the room that the next start needs.
  void Stop();

  // Before a transaction: an error if the log is at its limit and cannot be emptied.
  absl::Status MakeRoom();
  // After one: empties the log if it is time to.
  void Trim();
  // After one that has run out of room, and has left what it wrote in the file.
  void Shrink();

  // Whether MakeRoom found the disk so full that a commit may well not fit.
  [[nodiscard]] bool cramped() const { return headroom_ < 2 * room_.reserve(); }

 private:
  [[nodiscard]] uint64_t checkpoint_bytes() const { return room_.reserve() / 4; }
  [[nodiscard]] bool WorthTrying() const;
  absl::Status Checkpoint();
  absl::Status Checkpoint(bool truncate, uint64_t spared);
  void Report(const absl::Status& checkpoint);

  Connection& writer_;
  DiskRoom& room_;
  uint64_t limit_bytes_;
  Warn warn_;
  absl::Status reported_;
  uint64_t bytes_ = 0;
  uint64_t bytes_at_failure_ = 0;  // When a checkpoint last failed.
  std::chrono::steady_clock::time_point retry_at_;
  uint64_t headroom_ = 0;
};

}  // namespace luad::storage
