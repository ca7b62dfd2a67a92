// The store's lock, which the threads of all namespaces take.

#pragma once

#include <mutex>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "storage/store_keys.h"

namespace luad::storage {

// Holds the lock. The listeners of the operations that end meanwhile hear of it afterwards.
class Guard {
 public:
  explicit Guard(std::mutex& mutex) : lock_(mutex) {}

  ~Guard() {
    lock_.unlock();
    for (Store::Listener* listener : listeners_) listener->OnDone();
  }

  std::unique_lock<std::mutex>& lock() { return lock_; }

  // Ends the accessor's pending operation.
  void End(Accessor& accessor, const absl::Status& status) {
    accessor.status_ = status;
    accessor.write.reset();
    accessor.page_request.reset();
    accessor.LeaveReads();
    listeners_.push_back(std::exchange(accessor.listener, nullptr));
  }

  // For each step of a loop whose length scripts decide. False once the lock has been held for long
  // enough, and the rest must be left for later.
  bool TakeStep() { return ++steps_ <= kMostSteps; }

 private:
  static constexpr size_t kMostSteps = 256;

  std::unique_lock<std::mutex> lock_;
  absl::InlinedVector<Store::Listener*, 4> listeners_;
  size_t steps_ = 0;
};

}  // namespace luad::storage
