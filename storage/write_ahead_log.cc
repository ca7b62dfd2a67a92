#include "storage/write_ahead_log.h"

#include <fmt/core.h>
#include <sqlite3.h>

#include "luad/limits.h"

namespace luad::storage {
namespace {

constexpr uint64_t kCheckpointBytes = 8 * kMiB;

}  // namespace

void WriteAheadLog::Start() {
  // FULL syncs the log at each commit. A file that keeps its size syncs faster, so only what a
  // large commit added is cut off.
  writer_.RunScript(fmt::format(
      "PRAGMA synchronous = FULL; PRAGMA journal_mode = WAL; PRAGMA journal_size_limit = {}",
      2 * kCheckpointBytes));
  page_bytes_ = writer_.QueryInteger("PRAGMA page_size");
  // This takes the place of SQLite's own checkpoints.
  sqlite3_wal_hook(
      writer_.handle(),
      [](void* self, sqlite3*, const char*, int pages) {
        auto& log = *static_cast<WriteAheadLog*>(self);
        log.bytes_ = pages * log.page_bytes_;
        return SQLITE_OK;
      },
      this);
}

absl::Status WriteAheadLog::MakeRoom() {
  if (bytes_ < limit_bytes_) return absl::OkStatus();
  absl::Status emptied = Checkpoint();
  if (emptied.ok()) return emptied;
  return absl::ResourceExhaustedError(
      fmt::format("the database's log has reached its limit of {} and cannot be emptied: {}",
                  FormatBytes(limit_bytes_), std::string(emptied.message())));
}

void WriteAheadLog::Trim() {
  // A try may wait for a reader, so after a failure the log has to double before the next. Nothing
  // is lost by one: the log still holds it all.
  if (bytes_ >= kCheckpointBytes && bytes_ >= 2 * bytes_at_failure_) Checkpoint().IgnoreError();
}

absl::Status WriteAheadLog::Checkpoint() {
  const bool emptied = writer_.Check(sqlite3_wal_checkpoint_v2(
      writer_.handle(), "main", SQLITE_CHECKPOINT_RESTART, nullptr, nullptr));
  if (emptied) bytes_ = 0;
  bytes_at_failure_ = bytes_;
  return writer_.TakeStatus();
}

}  // namespace luad::storage
