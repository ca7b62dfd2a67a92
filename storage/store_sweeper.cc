#include "storage/store_sweeper.h"

#include <pthread.h>

#include "storage/store_table.h"

namespace luad::storage {
namespace {

// A sweep comes this long after the first expiry, so that those which follow share its commit.
constexpr std::chrono::milliseconds kDelay(500);
constexpr std::chrono::seconds kRetryDelay(10);
constexpr size_t kSweepRows = 2048;

}  // namespace

StoreSweeper::StoreSweeper(Database& database, Store::Time first_expiry)
    : database_(database), due_(first_expiry), thread_([this] { Run(); }) {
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

void StoreSweeper::Expect(Store::Time time) {
  const std::lock_guard lock(mutex_);
  if (time >= due_) return;
  due_ = time;
  changed_.notify_one();
}

void StoreSweeper::Run() {
  for (std::unique_lock lock(mutex_); !stopping_;) {
    if (due_ == Store::kNoExpiry) {
      changed_.wait(lock);
    } else if (Store::Now() < due_ + kDelay) {
      changed_.wait_until(lock, due_ + kDelay);
    } else {
      due_ = Store::kNoExpiry;
      lock.unlock();
      const Store::Time next = Sweep();
      lock.lock();
      due_ = std::min(due_, next);
    }
  }
}

Store::Time StoreSweeper::Sweep() {
  // On a full disk, the log may have room for only a few removals at a time.
  for (size_t rows = kSweepRows; rows > 0; rows /= 4) {
    Store::Time next;
    const absl::Status swept = database_.WriteAndWait([&next, rows](Connection& db) {
      RemoveExpired(db, rows);
      next = ReadFirstExpiry(db);
      return absl::OkStatus();
    });
    if (swept.ok()) return next;
    if (!absl::IsResourceExhausted(swept)) break;
  }
  return Store::Now() + kRetryDelay;
}

}  // namespace luad::storage
