// The rule that tells an array from a map by its keys.

#pragma once

#include <algorithm>
#include <cstdint>

namespace luad::codec {

// Sums up keys that are all positive integers.
struct KeyCensus {
  int64_t count = 0;
  int64_t highest = 0;

  void Add(int64_t key) {
    ++count;
    highest = std::max(highest, key);
  }

  [[nodiscard]] bool MakesArray() const { return count > 0 && highest <= 2 * count; }
};

}  // namespace luad::codec
