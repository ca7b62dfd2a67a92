// What the tests of the catalogue share.

#pragma once

#include <gtest/gtest.h>

#include <chrono>
#include <vector>

#include "tests/runaway/catalogue.h"

namespace luad::runaway {

// Each test takes one part of the catalogue, so that none is long, even under a sanitizer.
inline constexpr size_t kParts = 16;

inline std::vector<Entry> ListPart(const Runner& run, size_t part) {
  const std::vector<Entry> all = ListEntries(run);
  std::vector<Entry> entries;
  for (size_t i = part; i < all.size(); i += kParts) entries.push_back(all[i]);
  EXPECT_FALSE(entries.empty());
  return entries;
}

inline constexpr Duration kTime = std::chrono::milliseconds(20);

// An entry's time grows with its limit, if it takes its sizes from that. A stack that overflows
// needs 32 MiB, and a value that is too large needs more.
inline size_t MemoryFor(const Entry& entry) {
  if (entry.kind == "memory") return 8 * kMiB;
  return entry.kind == "cpu" ? 32 * kMiB : ScriptLimits().memory_bytes;
}

}  // namespace luad::runaway
