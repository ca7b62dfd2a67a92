// Counts requests against their limits.

#pragma once

#include <fmt/core.h>

#include <mutex>

#include "absl/container/flat_hash_map.h"
#include "luad/http.h"

namespace luad::http {

// Thread-safe.
class InFlight {
 public:
  explicit InFlight(const HttpLimits& limits) : limits_(limits) {}

  absl::Status TryAdd(const void* script) {
    const std::lock_guard lock(mutex_);
    const auto own = by_script_.find(script);
    if (total_ >= limits_.requests ||
        (own == by_script_.end() ? 0 : own->second) >= limits_.requests_per_script) {
      return absl::ResourceExhaustedError(
          fmt::format("too many requests in flight (the limit is {} for a script and {} for all)",
                      limits_.requests_per_script, limits_.requests));
    }
    ++total_;
    ++by_script_[script];
    return absl::OkStatus();
  }

  void Remove(const void* script) {
    const std::lock_guard lock(mutex_);
    --total_;
    if (--by_script_[script] == 0) by_script_.erase(script);
  }

 private:
  const HttpLimits& limits_;
  std::mutex mutex_;
  size_t total_ = 0;
  absl::flat_hash_map<const void*, size_t> by_script_;
};

}  // namespace luad::http
