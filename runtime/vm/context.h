// What all the VMs of one runtime share.

#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <span>

#include "absl/random/random.h"
#include "luad/runtime.h"
#include "runtime/core/budget.h"
#include "runtime/core/named_channels.h"
#include "runtime/core/pool.h"
#include "runtime/core/quota.h"

namespace luad {

class Directory;
class EvalCache;

// Thread-safe. It outlives every VM.
class Context {
 public:
  Context(RuntimeOptions given, Pool::Turns turns)
      : options(std::move(given)),
        memory(std::make_shared<Budget>(options.limits.memory_bytes)),
        named_channels(options.limits),
        parked_waits(options.limits.parked_waits),
        workers(options.limits.workers),
        pool(turns, options.threads, options.release_memory) {}

  // Bits from which a script cannot guess those of another.
  void FillRandom(std::span<uint64_t> words) {
    const std::lock_guard lock(random_mutex_);
    for (uint64_t& word : words) word = absl::Uniform<uint64_t>(random_);
  }

  const RuntimeOptions options;
  const std::shared_ptr<Budget> memory;
  // What no script answers for: the main VMs themselves, and garbage that has been written off.
  const std::shared_ptr<Budget> overhead = std::make_shared<Budget>(Budget::kNoLimit);
  NamedChannels named_channels;
  Quota parked_waits;
  Quota workers;
  // Only the sandbox has these, and sets them before any script starts.
  std::shared_ptr<Directory> services;
  std::shared_ptr<EvalCache> eval_cache;
  Pool pool;

 private:
  std::mutex random_mutex_;
  absl::BitGen random_;
};

}  // namespace luad
