// CPU time with a limit. Thread-safe, since workers and children spend from it too.

#pragma once

#include <atomic>

#include "luad/limits.h"

namespace luad {

class Allowance {
 public:
  explicit Allowance(Duration limit, Duration used = {}) : limit_(limit), used_(used.count()) {}

  [[nodiscard]] Duration limit() const { return limit_; }
  [[nodiscard]] Duration used() const { return Duration(used_.load(std::memory_order_relaxed)); }
  [[nodiscard]] bool passed() const { return used() > limit_; }

  // False once the limit is passed.
  bool Spend(Duration time) {
    return Duration(used_.fetch_add(time.count(), std::memory_order_relaxed)) + time <= limit_;
  }

  // The work that it was for is over, so whatever still runs no longer counts here.
  void Lapse() { lapsed_ = true; }
  [[nodiscard]] bool lapsed() const { return lapsed_; }

 private:
  const Duration limit_;
  std::atomic<Duration::rep> used_;
  std::atomic<bool> lapsed_ = false;
};

}  // namespace luad
