#include "client/latency_histogram.h"

#include <algorithm>
#include <bit>
#include <limits>

namespace luad::client {
namespace {

// A bucket holds the values that agree in their leading one and this many bits after it.
constexpr int kPrecisionBits = 7;

size_t BucketOf(uint64_t value) {
  const int dropped_bits = static_cast<int>(std::bit_width(value >> (kPrecisionBits + 1)));
  return (static_cast<size_t>(dropped_bits) << kPrecisionBits) + (value >> dropped_bits);
}

uint64_t LargestIn(size_t bucket) {
  const size_t dropped_bits = std::max<size_t>(bucket >> kPrecisionBits, 1) - 1;
  return ((bucket - (dropped_bits << kPrecisionBits) + 1) << dropped_bits) - 1;
}

}  // namespace

LatencyHistogram::LatencyHistogram()
    : buckets_(BucketOf(std::numeric_limits<int64_t>::max()) + 1) {}

void LatencyHistogram::Add(std::chrono::nanoseconds latency) {
  const auto value = static_cast<uint64_t>(std::max<int64_t>(latency.count(), 0));
  ++buckets_[BucketOf(value)];
  ++count_;
  max_ = std::max(max_, value);
}

std::chrono::nanoseconds LatencyHistogram::Quantile(unsigned thousandths) const {
  const uint64_t rank = (count_ * thousandths + 999) / 1000;
  size_t bucket = 0;
  for (uint64_t seen = buckets_[0]; seen < rank;) seen += buckets_[++bucket];
  return std::chrono::nanoseconds(std::min(LargestIn(bucket), max_));
}

}  // namespace luad::client
