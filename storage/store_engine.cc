#include "storage/store_engine.h"

#include <fmt/core.h>

#include <utility>

#include "storage/store_table.h"

namespace luad::storage {
namespace {

using Guard = StoreEngine::Guard;

// Past this many writes, the sync is the smaller part of a commit, and waiting for more is a loss.
constexpr size_t kMostGathered = 256;
constexpr Duration kLongestGathering = std::chrono::milliseconds(1);

absl::Status Admit(Accessor& accessor, size_t bytes) {
  if (accessor.listener->Admit(bytes)) return absl::OkStatus();
  return absl::ResourceExhaustedError("what was read does not fit in the script's memory limit");
}

void EndAll(Guard& guard, List<Accessor, Accessor>& accessors, const absl::Status& status) {
  while (Accessor* accessor = PopFront(accessors)) guard.End(*accessor, status);
}

// They share one copy of the value, and so its cost.
void Serve(Guard& guard, List<Accessor, Accessor>& accessors, const Store::Record& record) {
  if (accessors.empty()) return;
  const size_t share = record.size() / accessors.size();
  while (Accessor* accessor = PopFront(accessors)) {
    const absl::Status admitted = Admit(*accessor, share);
    if (admitted.ok()) accessor->record_ = record;
    guard.End(*accessor, admitted);
  }
}

void ServeAwaiters(Guard& guard, KeyState& key) {
  if (key.awaiters.empty()) return;
  const Store::Record record = Unexpired(*key.committed);
  if (record.packed) Serve(guard, key.awaiters, record);
}

void ServePage(Guard& guard, PageRequest& request) {
  Accessor* owner = request.owner;
  if (owner == nullptr) return;
  size_t bytes = 0;
  for (const auto& row : request.page.rows) {
    bytes += sizeof(row) + row.first.size() + row.second.size();
  }
  if (request.status.ok()) request.status = Admit(*owner, bytes);
  if (request.status.ok()) owner->page_ = std::move(request.page);
  guard.End(*owner, request.status);
}

}  // namespace

Store::Record Unexpired(const Store::Record& record) {
  const bool expired = record.expires != Store::kNoExpiry && record.expires <= Store::Now();
  return expired ? Store::Record() : record;
}

Guard::~Guard() {
  lock_.unlock();
  for (Store::Listener* listener : listeners_) listener->OnDone();
}

void Guard::End(Accessor& accessor, const absl::Status& status) {
  accessor.status_ = status;
  accessor.write.reset();
  accessor.page_request = nullptr;
  listeners_.push_back(std::exchange(accessor.listener, nullptr));
}

StoreEngine::StoreEngine(std::shared_ptr<Database> database, StoreLimits limits, int64_t last_batch,
                         Store::Time first_expiry)
    : database_(std::move(database)),
      limits_(limits),
      keys_(limits.cache_bytes),
      batch_number_(last_batch + 1),
      sweeper_(*database_, first_expiry) {}

StoreEngine::~StoreEngine() {
  sweeper_.Stop();
  database_->Drain();
}

void StoreEngine::Load(Guard& /*guard*/, KeyState& key) {
  if (std::exchange(key.loading, true)) return;
  keys_.Use(key);
  auto record = std::make_shared<Store::Record>();
  database_->Read(
      [&key, record](Connection& db) {
        *record = ReadRecord(db, key.name_space, key.key);
        return absl::OkStatus();
      },
      [this, &key, record](const absl::Status& status) {
        Guard guard(*this);
        key.loading = false;
        // A write that has settled meanwhile is at least as new.
        if (!key.committed && status.ok()) key.committed = std::move(*record);
        if (key.committed) {
          const Store::Record current = Unexpired(*key.committed);
          Serve(guard, key.getters, current);
          Serve(guard, key.lockers, current);
          ServeAwaiters(guard, key);
        } else {
          for (auto* list : {&key.getters, &key.lockers, &key.awaiters}) {
            EndAll(guard, *list, status);
          }
        }
        keys_.Release(key);
      });
}

void StoreEngine::Scan(Guard& /*guard*/, const std::shared_ptr<PageRequest>& request) {
  database_->Read(
      [request](Connection& db) {
        if (request->owner == nullptr) return absl::OkStatus();
        request->page = ReadPage(db, request->name_space, request->prefix, request->from);
        request->last_batch = ReadLastBatch(db, request->name_space);
        return absl::OkStatus();
      },
      [this, request](absl::Status status) {
        Guard guard(*this);
        request->status = std::move(status);
        if (request->last_batch == batch_number_ && !batch_.empty()) {
          early_pages_.push_back(request);
        } else {
          ServePage(guard, *request);
        }
      });
}

absl::Status StoreEngine::Write(Guard& /*guard*/, PendingWrite write) {
  if (queued_bytes_ >= limits_.queued_bytes) {
    return absl::ResourceExhaustedError(
        fmt::format("the writes that wait for the disk have reached their limit of {}",
                    FormatBytes(limits_.queued_bytes)));
  }
  queued_bytes_ += Footprint(write);
  KeyState& key = keys_.Use(write.key);
  Accessor& owner = *write.owner;
  write.blocked = key.holder != nullptr && key.holder != &owner;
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
  if (!key.blocked.empty()) Stage(key.blocked);
  EndAll(guard, key.lockers, absl::OkStatus());
}

void StoreEngine::Stage(std::list<PendingWrite>& writes) {
  for (PendingWrite& write : writes) write.blocked = false;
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
  gathered_.wait_until(guard.lock_, gather_until_, [this] {
    return staged_.size() >= expected_writes_ || queued_bytes_ >= kBatchBytes;
  });
}

void StoreEngine::TakeBatch(Guard& /*guard*/) {
  batch_start_ = std::chrono::steady_clock::now();
  staged_.TakeBatch(batch_);
}

void StoreEngine::WriteBatch(Connection& db) {
  {
    Guard guard(*this);
    Gather(guard);
    TakeBatch(guard);
  }
  absl::flat_hash_map<const KeyState*, absl::InlinedVector<PendingWrite*, 1>> by_key;
  for (PendingWrite& write : batch_) by_key[&write.key].push_back(&write);

  BatchWriter writer(*database_, db, limits_.namespace_bytes);
  for (const PendingWrite& write : batch_) {
    const KeyState& key = write.key;
    auto& writes = by_key[&key];
    // The last that fits stands for all before it, so those that fail are a key's last.
    for (; !writes.empty(); writes.pop_back()) {
      PendingWrite& last = *writes.back();
      last.status = writer.Put(key.name_space, key.key, last.record);
      if (last.status.ok()) break;
    }
    writes.clear();
  }
  writer.Finish(batch_number_);
}

void StoreEngine::SettleBatch(const absl::Status& status) {
  Guard guard(*this);
  if (batch_.empty()) {
    // The database has failed before it got as far as WriteBatch.
    TakeBatch(guard);
  } else if (absl::IsResourceExhausted(status) && !(batch_alone_ && batch_.size() == 1)) {
    // Only a write that does not fit by itself is to fail.
    staged_.PutBack(batch_);
    return QueueBatch();
  }

  Store::Time first_expiry = Store::kNoExpiry;
  for (PendingWrite& write : batch_) {
    write.status.Update(status);
    if (!write.status.ok()) continue;
    write.key.committed = write.record;
    ServeAwaiters(guard, write.key);
    first_expiry = std::min(first_expiry, write.record.expires);
  }
  sweeper_.Expect(first_expiry);
  FailDependents();
  const auto now = std::chrono::steady_clock::now();
  gather_until_ = now + std::min<Duration>((now - batch_start_) / 2, kLongestGathering);
  expected_writes_ = std::min(staged_.size() + batch_.size(), kMostGathered);
  Retire(guard, batch_);

  ++batch_number_;
  for (const auto& request : std::exchange(early_pages_, {})) ServePage(guard, *request);
  batch_queued_ = !staged_.empty();
  if (batch_queued_) QueueBatch();
}

// Fails the updates that follow a failed write, up to the key's next plain write, and moves them to
// the batch.
void StoreEngine::FailDependents() {
  absl::flat_hash_map<KeyState*, absl::Status> failed;
  for (const PendingWrite& write : batch_) {
    if (!write.status.ok()) failed[&write.key] = write.status;
  }
  if (failed.empty()) return;
  staged_.TakeIf(batch_, [&failed](PendingWrite& write) {
    const auto failure = failed.find(&write.key);
    if (failure == failed.end()) return false;
    if (write.is_update) {
      write.status = failure->second;
    } else {
      failed.erase(failure);
    }
    return write.is_update;
  });
  for (const auto& [key, failure] : failed) {
    if (key->holder != nullptr) key->holder->lock_failure = failure;
  }
}

void StoreEngine::Retire(Guard& guard, std::list<PendingWrite>& writes) {
  for (PendingWrite& write : writes) {
    if (write.owner != nullptr) guard.End(*write.owner, write.status);
    if (write.key.newest == &write) write.key.newest = nullptr;
    queued_bytes_ -= Footprint(write);
    keys_.Release(write.key);
  }
  writes.clear();
}

}  // namespace luad::storage
