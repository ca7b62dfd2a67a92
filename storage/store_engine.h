// Moves records between the store's callers and the database.
//
// Writes are staged in a WriteQueue. One batch of them at a time goes to the database, and
// only its last write to each key is made. An update starts from the key's newest staged write, so
// it holds the key only while its function runs, and it fails if that write does.

#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "storage/sqlite_store.h"
#include "storage/store_keys.h"
#include "storage/store_queue.h"
#include "storage/store_sweeper.h"

namespace luad::storage {

struct PageRequest {
  PageRequest(std::string_view space, std::string_view start, std::string_view first, Accessor& by)
      : name_space(space), prefix(start), from(first), owner(&by) {}

  std::string name_space;
  std::string prefix;
  std::string from;
  std::atomic<Accessor*> owner;  // Null once it has withdrawn. It changes only under the lock.
  Store::Page page;
  int64_t last_batch = 0;
  absl::Status status;
};

// `record`, or nothing if it has expired.
Store::Record Unexpired(const Store::Record& record);

// Its public functions are called with a Guard held, which they take as proof.
class StoreEngine {
 public:
  // Holds the lock. The listeners of the operations that end meanwhile hear of it afterwards.
  class Guard {
   public:
    explicit Guard(StoreEngine& engine) : lock_(engine.mutex_) {}
    ~Guard();

    // Ends the accessor's pending operation.
    void End(Accessor& accessor, const absl::Status& status);

   private:
    friend class StoreEngine;

    std::unique_lock<std::mutex> lock_;
    absl::InlinedVector<Store::Listener*, 4> listeners_;
  };

  StoreEngine(std::shared_ptr<Database> database, StoreLimits limits, int64_t last_batch,
              Store::Time first_expiry);
  ~StoreEngine();

  [[nodiscard]] const StoreLimits& limits() const { return limits_; }
  KeyCache& keys(Guard& /*guard*/) { return keys_; }

  // Reads the key from the database, and then serves all who wait on it.
  void Load(Guard& guard, KeyState& key);
  void Scan(Guard& guard, const std::shared_ptr<PageRequest>& request);

  // Stages the write, or has it wait for the key's holder. Fails if too much is queued.
  absl::Status Write(Guard& guard, PendingWrite write);
  // For a write whose owner withdraws.
  void Disown(Guard& guard, std::list<PendingWrite>::iterator write);
  void Unlock(Guard& guard, KeyState& key);

 private:
  void Stage(std::list<PendingWrite>& writes);
  void QueueBatch();
  void Gather(Guard& guard);
  void TakeBatch(Guard& guard);
  void WriteBatch(Connection& db);
  void SettleBatch(const absl::Status& status);
  void FailDependents();
  void Retire(Guard& guard, std::list<PendingWrite>& writes);

  const std::shared_ptr<Database> database_;
  const StoreLimits limits_;

  std::mutex mutex_;
  KeyCache keys_;
  WriteQueue staged_;
  size_t queued_bytes_ = 0;  // Of all writes, blocked ones too.
  bool batch_queued_ = false;
  bool batch_alone_ = false;  // It has a commit to itself.
  // The database's writer has the batch to itself, but for the owners of its writes.
  std::list<PendingWrite> batch_;
  int64_t batch_number_;
  // Pages that show the batch. They wait for it to settle, or a get could go back in time.
  std::vector<std::shared_ptr<PageRequest>> early_pages_;

  // See Gather.
  std::chrono::steady_clock::time_point batch_start_;
  std::chrono::steady_clock::time_point gather_until_;
  size_t expected_writes_ = 0;
  std::condition_variable gathered_;

  StoreSweeper sweeper_;
};

}  // namespace luad::storage
