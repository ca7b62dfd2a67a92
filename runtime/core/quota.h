// A count of things, with a limit. Thread-safe.

#pragma once

#include <atomic>
#include <cstddef>

namespace luad {

class Quota {
 public:
  // What counts here also counts in `whole`.
  explicit Quota(size_t limit, Quota* whole = nullptr) : limit_(limit), whole_(whole) {}

  // False, with nothing counted, if that would pass this limit or the whole's.
  bool TryAdd() {
    if (Add()) return true;
    Remove();
    return false;
  }

  // Counts whatever the limits, and tells whether they hold.
  bool Add() {
    const bool fits = ++count_ <= limit_;
    return (whole_ == nullptr || whole_->Add()) && fits;
  }

  void Remove() {
    --count_;
    if (whole_ != nullptr) whole_->Remove();
  }

 private:
  const size_t limit_;
  Quota* const whole_;
  std::atomic<size_t> count_ = 0;
};

}  // namespace luad
