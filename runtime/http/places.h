// Counts what all namespaces draw on: requests in flight, and kept connections.

#pragma once

#include <cstdint>
#include <mutex>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "luad/limits.h"

namespace luad::http {

// Thread-safe.
class Places {
 public:
  enum class Result : uint8_t { kTaken, kScriptFull, kNamespaceFull };

  // Those of one namespace. A script is any number that tells it from the others.
  class Part {
   public:
    explicit Part(Places& all) : all_(all) {}

    Result Take(size_t script) {
      const std::lock_guard lock(all_.mutex_);
      const size_t most = all_.share_.Of(all_.limit_, all_.taken_ - taken_);
      const auto found = by_script_.find(script);
      const size_t own = found == by_script_.end() ? 0 : found->second;
      if (all_.per_script_ && own >= *all_.per_script_) return Result::kScriptFull;
      if (taken_ >= most) return Result::kNamespaceFull;
      if (!all_.per_script_ && own >= all_.share_.Of(most, taken_ - own))
        return Result::kScriptFull;
      ++all_.taken_;
      ++taken_;
      ++by_script_[script];
      return Result::kTaken;
    }

    void GiveBack(size_t script) {
      const std::lock_guard lock(all_.mutex_);
      --all_.taken_;
      --taken_;
      if (--by_script_[script] == 0) by_script_.erase(script);
    }

   private:
    Places& all_;
    size_t taken_ = 0;
    absl::flat_hash_map<size_t, size_t> by_script_;
  };

  // Without `per_script`, scripts divide a namespace's part as namespaces do the limit.
  Places(size_t limit, NamespaceShare share, std::optional<size_t> per_script = std::nullopt)
      : limit_(limit), share_(share), per_script_(per_script) {}

 private:
  const size_t limit_;
  const NamespaceShare share_;
  const std::optional<size_t> per_script_;
  std::mutex mutex_;
  size_t taken_ = 0;
};

}  // namespace luad::http
