// Moves records between the store's callers and the database.
//
// Writes are staged in a Batcher. One batch of them at a time goes to the database, and
// only its last write to each key is made. An update starts from the key's newest staged write, so
// it holds the key only while its function runs, and it fails if that write does.

#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <list>
#include <memory>
#include <mutex>

#include "storage/sqlite_store.h"
#include "storage/store_batcher.h"
#include "storage/store_reader.h"
#include "storage/store_sweeper.h"
#include "storage/store_table.h"

namespace luad::storage {

// The functions that take a Guard take it as proof.
class StoreEngine {
 public:
  StoreEngine(std::shared_ptr<Database> database, StoreLimits limits, const StoreSummary& summary);
  ~StoreEngine();

  [[nodiscard]] const StoreLimits& limits() const { return limits_; }
  Guard Lock() { return Guard(mutex_); }
  KeyCache& keys(Guard& /*guard*/) { return keys_; }
  StoreReader& reader(Guard& /*guard*/) { return reader_; }

  // Stages the write, or has it wait for the key's holder. Fails if too much is queued.
  absl::Status Write(Guard& guard, PendingWrite write);
  // For a write whose owner withdraws.
  void Disown(Guard& guard, std::list<PendingWrite>::iterator write);
  void Unlock(Guard& guard, KeyState& key);

 private:
  bool Unblock(Guard& guard, KeyState& key);
  void Stage(std::list<PendingWrite>& writes);
  void QueueBatch();
  void Gather(Guard& guard);
  void TakeBatch(Guard& guard);
  void WriteBatch(Connection& db);
  void PublishBatch(const absl::Status& status);
  void SettleBatch(const absl::Status& status);
  // Ends the first of `writes`.
  void Retire(Guard& guard, std::list<PendingWrite>& writes);

  const std::shared_ptr<Database> database_;
  const StoreLimits limits_;
  // Of all namespaces. It follows a sweep a moment late, and so is never too low.
  std::atomic<int64_t> stored_bytes_;

  std::mutex mutex_;
  KeyCache keys_;
  StoreReader reader_{*database_, mutex_, keys_};
  Batcher staged_;
  size_t queued_bytes_ = 0;  // Of all writes, blocked ones too.
  bool batch_queued_ = false;
  bool batch_alone_ = false;  // It has a commit to itself.
  // The database's writer has the batch to itself, but for the owners of its writes.
  std::list<PendingWrite> batch_;
  int64_t batch_number_;
  int64_t batch_growth_ = 0;

  // See Gather.
  std::chrono::steady_clock::time_point batch_start_;
  std::chrono::steady_clock::time_point gather_until_;
  size_t expected_writes_ = 0;
  std::condition_variable gathered_;

  StoreSweeper sweeper_;
};

}  // namespace luad::storage
