#include "storage/write_ahead_log.h"

#include <fmt/core.h>
#include <sqlite3.h>

#include "luad/limits.h"

namespace luad::storage {
namespace {

// What the log gives up at a start on a full disk, for the small files of the program.
constexpr uint64_t kStartingBytes = 32 * kKiB;
constexpr std::chrono::seconds kRetryDelay(10);

}  // namespace

void WriteAheadLog::Start() {
  // A file that keeps its size syncs faster, so only what a large commit added is cut off.
  writer_.RunScript(fmt::format("PRAGMA journal_size_limit = {}", 2 * checkpoint_bytes()));
  // This takes the place of SQLite's own checkpoints.
  sqlite3_wal_hook(
      writer_.handle(),
      [](void* self, sqlite3*, const char*, int pages) {
        auto& log = *static_cast<WriteAheadLog*>(self);
        log.bytes_ = pages * log.room_.page_bytes();
        return SQLITE_OK;
      },
      this);
  if (!writer_.status().ok()) return;
  // Until that has worked, all of the file may be in use.
  bytes_ = room_.log_file_bytes();
  Checkpoint(/*truncate=*/true, kStartingBytes).IgnoreError();
}

void WriteAheadLog::Stop() {
  // A log with anything in it is better removed, as it would spoil a backup that is put back.
  if (!Checkpoint(/*truncate=*/true, 0).ok()) return;
  writer_.RunScript("PRAGMA journal_size_limit = -1");
  int keep = 1;
  sqlite3_file_control(writer_.handle(), "main", SQLITE_FCNTL_PERSIST_WAL, &keep);
}

absl::Status WriteAheadLog::MakeRoom() {
  headroom_ = room_.Survey(bytes_);
  const bool at_limit = bytes_ >= limit_bytes_;
  const bool in_the_way = bytes_ > 0 && headroom_ < checkpoint_bytes() && WorthTrying();
  if (!at_limit && !in_the_way) return absl::OkStatus();
  const absl::Status emptied = Checkpoint();
  headroom_ = room_.Survey(bytes_);
  if (emptied.ok() || !at_limit) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      fmt::format("the database's log has reached its limit of {} and cannot be emptied: {}",
                  FormatBytes(limit_bytes_), std::string(emptied.message())));
}

void WriteAheadLog::Trim() {
  if (bytes_ >= checkpoint_bytes() && WorthTrying()) Checkpoint().IgnoreError();
}

void WriteAheadLog::Shrink() {
  if (WorthTrying()) Checkpoint(room_.LogCanShrink(), 0).IgnoreError();
}

// A try may wait for a reader, so after a failure the log has to double before the next, or a
// while has to pass. Nothing is lost by one: the log still holds it all.
bool WriteAheadLog::WorthTrying() const {
  return bytes_ >= 2 * bytes_at_failure_ || std::chrono::steady_clock::now() >= retry_at_;
}

absl::Status WriteAheadLog::Checkpoint() {
  const bool scarce = room_.free_bytes() < room_.reserve() + room_.log_file_bytes();
  return Checkpoint(scarce && room_.LogCanShrink(), 0);
}

absl::Status WriteAheadLog::Checkpoint(bool truncate, uint64_t spared) {
  const int mode = truncate ? SQLITE_CHECKPOINT_TRUNCATE : SQLITE_CHECKPOINT_RESTART;
  if (writer_.Check(sqlite3_wal_checkpoint_v2(writer_.handle(), "main", mode, nullptr, nullptr))) {
    bytes_ = 0;
    room_.HoldLog(spared);
  }
  bytes_at_failure_ = bytes_;
  retry_at_ = std::chrono::steady_clock::now() + kRetryDelay;
  absl::Status status = writer_.TakeStatus();
  Report(status);
  return status;
}

// Only a change is told, as a log at its limit is tried for every write.
void WriteAheadLog::Report(const absl::Status& checkpoint) {
  if (std::exchange(reported_, checkpoint) == checkpoint || !warn_) return;
  if (checkpoint.ok()) return warn_("the database's log has been emptied again");
  warn_(fmt::format(
      "the database's log cannot be emptied, and writes will be refused if it reaches {}: {}",
      FormatBytes(limit_bytes_), std::string(checkpoint.message())));
}

}  // namespace luad::storage
