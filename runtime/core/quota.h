// A count of things, with a limit. Thread-safe.

#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <optional>

#include "luad/limits.h"

namespace luad {

class Quota {
 public:
  // What counts here also counts in `whole`.
  explicit Quota(size_t limit, Quota* whole = nullptr) : limit_(limit), whole_(whole) {}
  // One namespace's part of `whole`.
  Quota(NamespaceShare share, Quota& whole) : limit_(whole.limit_), share_(share), whole_(&whole) {}

  // False, with nothing counted, if that would pass this limit or the whole's.
  bool TryAdd() {
    if (Add()) return true;
    Remove();
    return false;
  }

  // Counts whatever the limits, and tells whether they hold.
  bool Add() {
    const size_t count = ++count_;
    if (whole_ == nullptr) return count <= limit_;
    const bool whole_fits = whole_->Add();
    return whole_fits && count <= (share_ ? share_->Of(limit_, HeldByOthers(count)) : limit_);
  }

  void Remove() {
    --count_;
    if (whole_ != nullptr) whole_->Remove();
  }

 private:
  [[nodiscard]] size_t HeldByOthers(size_t own) const {
    return std::max<size_t>(whole_->count_, own) - own;
  }

  const size_t limit_;
  const std::optional<NamespaceShare> share_;
  Quota* const whole_;
  std::atomic<size_t> count_ = 0;
};

}  // namespace luad
