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

  absl::Status TryAdd(const Script* script) {
    const std::lock_guard lock(mutex_);
    const auto own = by_script_.find(script);
    if ((own == by_script_.end() ? 0 : own->second) >= limits_.requests_per_script) {
      return absl::ResourceExhaustedError(fmt::format(
          "this script is at its limit of {} requests in flight (--max-http-requests-per-script)",
          limits_.requests_per_script));
    }
    if (total_ >= limits_.requests) {
      return absl::ResourceExhaustedError(fmt::format(
          "all scripts together are at the limit of {} requests in flight (--max-http-requests)",
          limits_.requests));
    }
    ++total_;
    ++by_script_[script];
    return absl::OkStatus();
  }

  void Remove(const Script* script) {
    const std::lock_guard lock(mutex_);
    --total_;
    if (--by_script_[script] == 0) by_script_.erase(script);
  }

 private:
  const HttpLimits& limits_;
  std::mutex mutex_;
  size_t total_ = 0;
  absl::flat_hash_map<const Script*, size_t> by_script_;
};

}  // namespace luad::http
