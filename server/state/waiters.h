#pragma once

#include <cstddef>
#include <functional>
#include <stop_token>
#include <utility>
#include <vector>

namespace luad::server {

// Clients that wait for one thing to happen. Those that have left are swept out as others come.
template <typename... Arguments>
class Waiters {
 public:
  void Add(std::stop_token left, std::function<void(Arguments...)> wake) {
    if (waiters_.size() >= sweep_at_) {
      std::erase_if(waiters_, [](const Waiter& waiter) { return waiter.left.stop_requested(); });
      sweep_at_ = 2 * waiters_.size() + 1;
    }
    waiters_.push_back({std::move(left), std::move(wake)});
  }

  void WakeAll(const Arguments&... arguments) {
    for (const Waiter& waiter : std::exchange(waiters_, {})) {
      if (!waiter.left.stop_requested()) waiter.wake(arguments...);
    }
  }

 private:
  struct Waiter {
    std::stop_token left;
    std::function<void(Arguments...)> wake;
  };

  std::vector<Waiter> waiters_;
  size_t sweep_at_ = 1;
};

}  // namespace luad::server
