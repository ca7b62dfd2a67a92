// What all the VMs of one runtime share.

#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>

#include "absl/random/random.h"
#include "luad/runtime.h"
#include "runtime/core/budget.h"
#include "runtime/core/named_channels.h"
#include "runtime/core/pool.h"

namespace luad {

// Thread-safe. It outlives every VM.
class Context {
 public:
  explicit Context(RuntimeOptions given)
      : options(std::move(given)),
        memory(std::make_shared<Budget>(options.limits.memory_bytes)),
        named_channels(options.limits),
        pool(options.threads) {}

  // Bits from which a script cannot guess those of another.
  void FillRandom(std::span<uint64_t> words) {
    const std::lock_guard lock(random_mutex_);
    for (uint64_t& word : words) word = absl::Uniform<uint64_t>(random_);
  }

  const RuntimeOptions options;
  const std::shared_ptr<Budget> memory;
  NamedChannels named_channels;
  std::atomic<size_t> parked_waits = 0;
  Pool pool;

 private:
  std::mutex random_mutex_;
  absl::BitGen random_;
};

}  // namespace luad
