#include "storage/store_engine.h"

#include <utility>

namespace luad::storage {
namespace {

// Past this many writes, the sync is the smaller part of a commit, and waiting for more is a loss.
constexpr size_t kMostGathered = 256;
constexpr Duration kLongestGathering = std::chrono::milliseconds(1);

// Dooms the updates that were made from a failed write, up to the key's next plain write. Those
// that are queued fail when their turn comes, as there may be any number of them.
void FailChain(const PendingWrite& write) {
  KeyState& key = write.key;
  if (write.chain <= key.failed_chain) return;
  key.failed_chain = write.chain;
  key.failure = write.status;
  if (key.newest == nullptr || key.newest->chain != write.chain) return;
  key.newest = nullptr;
  if (key.holder != nullptr) key.holder->lock_failure = write.status;
}

}  // namespace

StoreEngine::StoreEngine(std::shared_ptr<Database> database, StoreLimits limits,
                         const StoreSummary& summary)
    : database_(std::move(database)),
      limits_(limits),
      stored_bytes_(summary.bytes),
      keys_(limits.cache_bytes),
      batch_number_(summary.last_batch + 1),
      sweeper_(*database_, stored_bytes_, summary.first_expiries) {}

StoreEngine::~StoreEngine() {
  sweeper_.Stop();
  database_->Drain();
}

absl::Status StoreEngine::Write(Guard& /*guard*/, PendingWrite write) {
  size_t& own_bytes = write.key.space.queued_bytes;
  if (own_bytes >= limits_.namespace_share.Of(limits_.queued_bytes, queued_bytes_ - own_bytes)) {
    return absl::ResourceExhaustedError(limits_.namespace_share.Refusal(
        FormatBytes(limits_.queued_bytes) + " of writes that wait for the disk"));
  }
  own_bytes += Footprint(write);
  queued_bytes_ += Footprint(write);
  KeyState& key = keys_.Use(write.key);
  Accessor& owner = *write.owner;
  write.blocked = key.holder != nullptr ? key.holder != &owner : key.locked();
  std::list<PendingWrite> one;
  owner.write = one.insert(one.end(), std::move(write));
  one.front().blocked ? key.blocked.splice(key.blocked.end(), one) : Stage(one);
  return absl::OkStatus();
}

void StoreEngine::Disown(Guard& guard, std::list<PendingWrite>::iterator write) {
  write->owner = nullptr;
  if (!write->blocked) return;
  std::list<PendingWrite> dropped;
  dropped.splice(dropped.end(), write->key.blocked, write);
  Retire(guard, dropped);
}

void StoreEngine::Unlock(Guard& guard, KeyState& key) {
  key.holder = nullptr;
  if (Unblock(guard, key)) return;
  reader_.Defer(key, [this, &key](Guard& later) { return Unblock(later, key); });
}

// False if there is more to do.
bool StoreEngine::Unblock(Guard& guard, KeyState& key) {
  // The writes that were left have all withdrawn, and the new holder's Unlock will see to the key.
  if (key.holder != nullptr) return true;
  while (!key.blocked.empty()) {
    if (!guard.TakeStep()) return false;
    Stage(key.blocked);
  }
  reader_.Answer(guard, key, key.lockers, Store::Record());
  return true;
}

// Takes the first of `writes`.
void StoreEngine::Stage(std::list<PendingWrite>& writes) {
  writes.front().blocked = false;
  staged_.Push(writes);
  if (!std::exchange(batch_queued_, true)) QueueBatch();
  if (staged_.size() >= expected_writes_) gathered_.notify_one();
}

// The batch is chosen only when the database gets to it, so that it is as large as it can be.
void StoreEngine::QueueBatch() {
  const auto work = [this](Connection& db) {
    WriteBatch(db);
    return absl::OkStatus();
  };
  const auto done = [this](const absl::Status& status) { SettleBatch(status); };
  batch_alone_ = staged_.NextIsRisky();
  batch_alone_ ? database_->WriteAlone(work, done) : database_->Write(work, done);
}

// Writers who have just been answered tend to write again at once. Without a moment's wait for
// them, they would split into two groups that take turns, and each write would take two commits'
// time.
void StoreEngine::Gather(Guard& guard) {
  gathered_.wait_until(guard.lock(), gather_until_, [this] {
    return staged_.size() >= expected_writes_ || queued_bytes_ >= kBatchBytes;
  });
}

void StoreEngine::TakeBatch(Guard& /*guard*/) {
  batch_start_ = std::chrono::steady_clock::now();
  staged_.TakeBatch(batch_);
  for (PendingWrite& write : batch_) {
    write.status = write.chain <= write.key.failed_chain ? write.key.failure : absl::OkStatus();
  }
  reader_.BeginBatch(batch_number_);
}

void StoreEngine::WriteBatch(Connection& db) {
  {
    Guard guard(mutex_);
    Gather(guard);
    TakeBatch(guard);
  }
  absl::flat_hash_map<const KeyState*, absl::InlinedVector<PendingWrite*, 1>> by_key;
  for (PendingWrite& write : batch_) {
    if (write.status.ok()) by_key[&write.key].push_back(&write);
  }

  BatchWriter writer(*database_, db, limits_, stored_bytes_);
  for (const PendingWrite& write : batch_) {
    const KeyState& key = write.key;
    auto& writes = by_key[&key];
    // The last that fits stands for all before it, so those that fail are a key's last.
    for (; !writes.empty(); writes.pop_back()) {
      PendingWrite& last = *writes.back();
      last.status = writer.Put(key.space.name, key.key, last.record);
      if (last.status.ok()) break;
    }
    writes.clear();
  }
  batch_growth_ = writer.Finish(batch_number_);
}

// Shows all of the batch at once, or puts it back.
void StoreEngine::PublishBatch(const absl::Status& status) {
  Guard guard(mutex_);
  if (batch_.empty()) {
    // The database has failed before it got as far as WriteBatch.
    TakeBatch(guard);
  } else if (absl::IsResourceExhausted(status) && !(batch_alone_ && batch_.size() == 1)) {
    // Only a write that does not fit by itself is to fail.
    return staged_.PutBack(batch_);
  }

  if (status.ok()) stored_bytes_ += batch_growth_;
  for (PendingWrite& write : batch_) {
    write.status.Update(status);
    if (!write.status.ok()) {
      FailChain(write);
      continue;
    }
    write.key.committed = write.record;
    reader_.WakeAwaiters(guard, write.key);
    sweeper_.Expect(write.key.space.name, write.record.expires);
  }
  const auto now = std::chrono::steady_clock::now();
  gather_until_ = now + std::min<Duration>((now - batch_start_) / 2, kLongestGathering);
  expected_writes_ = std::min(staged_.size() + batch_.size(), kMostGathered);
  ++batch_number_;
  reader_.EndBatch(guard);
}

void StoreEngine::SettleBatch(const absl::Status& status) {
  PublishBatch(status);
  while (true) {
    Guard guard(mutex_);
    while (!batch_.empty() && guard.TakeStep()) Retire(guard, batch_);
    if (!batch_.empty()) continue;
    batch_queued_ = !staged_.empty();
    if (batch_queued_) QueueBatch();
    return;
  }
}

void StoreEngine::Retire(Guard& guard, std::list<PendingWrite>& writes) {
  PendingWrite& write = writes.front();
  if (write.owner != nullptr) guard.End(*write.owner, write.status);
  if (write.key.newest == &write) write.key.newest = nullptr;
  write.key.space.queued_bytes -= Footprint(write);
  queued_bytes_ -= Footprint(write);
  keys_.Release(write.key);
  writes.pop_front();
}

}  // namespace luad::storage
