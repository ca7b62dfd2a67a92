// The one SQLite database of a data folder, and the threads that read and write it.

#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "luad/limits.h"
#include "storage/connection.h"

namespace luad::storage {

inline constexpr std::string_view kDatabaseFile = "luad.db";
// The threads that read. Two, so that one long read does not hold up all the short ones.
inline constexpr int kReaders = 2;

struct DatabaseLimits {
  // The write-ahead log is emptied at a few MiB, unless another program is in the middle of a long
  // read. If it reaches this size meanwhile, writes are refused.
  uint64_t log_bytes = uint64_t{1} << 30;
  // Of the room on the disk, for WriteFor.
  NamespaceShare namespace_share = {};
};

struct DiskSpace {
  uint64_t total_bytes;
  uint64_t free_bytes;
};

// Stands in for asking the file system.
using DiskProbe = std::function<DiskSpace()>;

// Hears of trouble that no caller would, as a line for the operator. It must not call the database.
using Warn = std::function<void(std::string_view)>;

// Any thread may call it. Its queues have no limit, so each caller bounds what it has pending.
//
//   database.Write(
//       source.size(),
//       [id, source](Connection& db) {
//         db.Execute("INSERT INTO jobs (id, source) VALUES (?, ?)", {id, Blob{source}});
//         return absl::OkStatus();
//       },
//       [](absl::Status status) { ... });
class Database {
 public:
  // Runs at most once, inside a transaction, which it must not end.
  using Work = std::function<absl::Status(Connection&)>;
  // Runs exactly once, on one of the database's threads, and never inside Read or Write. It may
  // queue more work, but must not block, nor let go of the last pointer to the database. May be
  // null.
  using Done = std::function<void(absl::Status)>;
  // Runs as a Work does. Removes at least `bytes` that a namespace can do without, or else nothing,
  // and says which.
  using Shed = std::function<bool(Connection&, uint64_t bytes)>;

  // Opens the database in `folder`, or makes it. A file that is not ours, is corrupt or has a newer
  // format is refused and left as it is.
  static absl::StatusOr<std::shared_ptr<Database>> Open(const std::filesystem::path& folder,
                                                        DatabaseLimits limits = {},
                                                        const DiskProbe& probe = nullptr,
                                                        const Warn& warn = nullptr);

  // First does all that is queued, and whatever that queues.
  virtual ~Database() = default;

  // Namespaces take turns by bytes, and the writes of one run, and are done, in the order of the
  // calls. The empty name is one more party, for the daemon's own and the store's batches.
  //
  // `done` hears OK once the write would survive a power cut. Writes that queue up share a commit.
  // One that fails is undone alone, unless the disk is at fault: that fails all of its commit. So a
  // large write has a commit to itself, and so has every write while the disk is nearly full or has
  // just been.
  //
  // `added_bytes` is about how much the write stores. If that would cut into the disk's reserve,
  // `work` does not run, and this write alone fails, with RESOURCE_EXHAUSTED. So it does
  // past the namespace's share of the disk, unless `shed`, which may be null, makes up for it.
  virtual void WriteFor(std::string name_space, uint64_t added_bytes, Work work, Done done,
                        Shed shed) = 0;
  // For the daemon itself.
  void Write(uint64_t added_bytes, Work work, Done done) {
    WriteFor("", added_bytes, std::move(work), std::move(done), nullptr);
  }
  // Adds 0 bytes: for removals and small bookkeeping, which may use the reserve.
  void Write(Work work, Done done) { Write(0, std::move(work), std::move(done)); }
  // The same, in a commit of its own.
  virtual void WriteAlone(Work work, Done done) = 0;

  // Only inside the Work of a write, for one that learns its size as it runs. Asks for room to
  // write `written_bytes`, of which `added_bytes` replace nothing. A refusal spoils nothing.
  virtual absl::Status Claim(uint64_t written_bytes, uint64_t added_bytes) = 0;
  // How many `added_bytes` Claim would grant. Unless `exact`, it is quicker and may be too low.
  virtual uint64_t Room(uint64_t written_bytes, bool exact) = 0;

  // `work` sees one snapshot, with every write that was done before the call and none that is not
  // committed. Reads wait for no write, and have no order among themselves.
  virtual void Read(Work work, Done done) = 0;

  // These block, so they are for starting up and for tests, and never for a Work or a Done.
  absl::Status WriteAndWait(Work work);
  absl::Status ReadAndWait(Work work);

  // Blocks until nothing is queued or running: for an owner whose functions point to it.
  virtual void Drain() = 0;

  // How many commits there have been since Open.
  [[nodiscard]] virtual uint64_t commits() const = 0;
};

}  // namespace luad::storage
