#include "storage/store_sweeper.h"

#include <pthread.h>

#include <algorithm>
#include <utility>

namespace luad::storage {
namespace {

// A sweep comes this long after the first expiry, so that those which follow share its commit.
constexpr std::chrono::milliseconds kDelay(500);
constexpr std::chrono::seconds kRetryDelay(10);
// One sweep takes no more than about this, divided among its namespaces.
constexpr size_t kSweepRows = 2048;
constexpr size_t kSweepBytes = 8 * kMiB;
constexpr size_t kSweepNamespaces = 32;

}  // namespace

StoreSweeper::StoreSweeper(Database& database, std::atomic<int64_t>& stored_bytes,
                           const Expiries& first)
    : database_(database), stored_bytes_(stored_bytes), thread_([this] { Run(); }) {
  for (const auto& [name_space, time] : first) Expect(name_space, time);
  pthread_setname_np(thread_.native_handle(), "luad-db-sweep");
}

void StoreSweeper::Stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_one();
  thread_.join();
}

void StoreSweeper::Expect(std::string_view name_space, Store::Time time) {
  if (time == Store::kNoExpiry) return;
  const std::lock_guard lock(mutex_);
  auto own = due_.find(name_space);
  if (own == due_.end()) own = due_.emplace(name_space, Store::kNoExpiry).first;
  if (time >= own->second) return;
  order_.erase({own->second, own->first});
  own->second = time;
  if (const auto place = order_.emplace(time, own->first).first; place == order_.begin()) {
    changed_.notify_one();
  }
}

void StoreSweeper::Run() {
  for (std::unique_lock lock(mutex_); !stopping_;) {
    if (order_.empty()) {
      changed_.wait(lock);
    } else if (const Store::Time start = order_.begin()->first + kDelay; Store::Now() < start) {
      changed_.wait_until(lock, start);
    } else {
      Expiries due = TakeDue();
      lock.unlock();
      Sweep(due);
      for (const auto& [name_space, next] : due) Expect(name_space, next);
      lock.lock();
    }
  }
}

Expiries StoreSweeper::TakeDue() {
  Expiries due;
  do {
    const auto own = due_.find(order_.begin()->second);
    order_.erase(order_.begin());
    due.emplace_back(*own);
    due_.erase(own);
  } while (due.size() < kSweepNamespaces && !order_.empty() &&
           order_.begin()->first <= Store::Now());
  return due;
}

void StoreSweeper::Sweep(Expiries& due) {
  // On a full disk, the log may have room for only a few removals at a time.
  for (size_t rows = kSweepRows; rows > 0; rows /= 4) {
    size_t done = 0;
    int64_t freed = 0;
    const absl::Status swept = database_.WriteAndWait([&](Connection& db) {
      const size_t rows_each = std::max<size_t>(rows / due.size(), 1);
      // Those that it does not get to keep their time, and so their place.
      for (; done < std::min(due.size(), rows) && std::cmp_less(freed, kSweepBytes); ++done) {
        auto& [name_space, next] = due[done];
        freed += RemoveExpired(db, name_space, rows_each, kSweepBytes / due.size());
        // One with a backlog is due again at once, but after those that have waited.
        next = std::max<Store::Time>(ReadFirstExpiry(db, name_space), Store::Now() - kDelay);
      }
      return absl::OkStatus();
    });
    if (swept.ok()) {
      stored_bytes_ -= freed;
      return;
    }
    if (!absl::IsResourceExhausted(swept)) break;
  }
  for (auto& [name_space, next] : due) next = Store::Now() + kRetryDelay;
}

}  // namespace luad::storage
