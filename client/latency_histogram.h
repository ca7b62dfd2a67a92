#pragma once

#include <chrono>
#include <cstdint>
#include <vector>

namespace luad::client {

// Any number of durations in a fixed 57 KiB.
class LatencyHistogram {
 public:
  LatencyHistogram();

  void Add(std::chrono::nanoseconds latency);

  [[nodiscard]] uint64_t count() const { return count_; }
  // The least latency that `thousandths` of all do not exceed: never too low, less than 1% too
  // high, and exact for 1000. Zero if there are none.
  [[nodiscard]] std::chrono::nanoseconds Quantile(unsigned thousandths) const;

 private:
  std::vector<uint64_t> buckets_;
  uint64_t count_ = 0;
  uint64_t max_ = 0;
};

}  // namespace luad::client
