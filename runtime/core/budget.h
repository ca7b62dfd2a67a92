// Counts memory against limits.

#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <functional>
#include <limits>
#include <memory>
#include <optional>

#include "luad/limits.h"

namespace luad {

// A limit on live bytes and the count against it, which includes garbage. Thread-safe.
//
// A script's budget is part of its namespace's, and that is part of the runtime's. When a whole is
// over its limit, only a part that holds more than an equal share of each whole on the way is
// blamed, so a small script never fails for a large one, nor a namespace for another.
class Budget {
 public:
  // More than any machine has, and small enough that sums of limits cannot overflow.
  static constexpr size_t kNoLimit = std::numeric_limits<size_t>::max() / 8;

  explicit Budget(size_t limit, std::shared_ptr<Budget> whole = nullptr);

  // `alarm` is called for each charge past the soft limit, on any thread and under any lock. It is
  // then for the caller to have the parts collect. Set it while no other thread uses the budget.
  void SetAlarm(std::function<void()> alarm) { alarm_ = std::move(alarm); }

  [[nodiscard]] size_t limit() const { return limit_; }
  [[nodiscard]] size_t used() const { return used_.load(std::memory_order_relaxed); }
  [[nodiscard]] size_t peak() const { return peak_.load(std::memory_order_relaxed); }

  // The limit, divided among the parts that hold anything.
  [[nodiscard]] size_t equal_share() const { return limit_ / parts(); }
  [[nodiscard]] bool HoldsItsShare() const { return used() >= whole_->equal_share(); }
  // Whether `bytes` more stay within what one namespace may have of the whole.
  [[nodiscard]] bool FitsShare(size_t bytes, NamespaceShare share) const;

  void Charge(size_t bytes);
  void Refund(size_t bytes);

  // The soft limit: the count is high enough that garbage must be told from live data.
  [[nodiscard]] bool WantsCollection() const;

  // After a full collection: the budget whose limit is still passed, this one or a whole, or null.
  const Budget* JudgeLiveData();

  // Sets the next soft limit.
  void NoteLiveData(size_t bytes);

  // The hard limit: the budget that cannot take `bytes` more even for a moment, or null.
  [[nodiscard]] const Budget* Refuses(size_t bytes) const;

 private:
  // The nearest whole that `is_full`, and of which this has more than its share, by `size`.
  template <typename IsFull, typename Size>
  const Budget* BlamedBy(IsFull is_full, Size size) const;
  // Its equal share of `whole`, if it passes that, and so does each budget between.
  template <typename Size>
  [[nodiscard]] std::optional<size_t> PassedShareOf(const Budget& whole, Size size) const;
  void SetJudged(size_t bytes);
  [[nodiscard]] bool AddsToAlarm() const;
  [[nodiscard]] bool OverThreshold() const;
  [[nodiscard]] size_t parts() const {
    return static_cast<size_t>(std::max(parts_.load(std::memory_order_relaxed), 1));
  }

  const size_t limit_;
  const std::shared_ptr<Budget> whole_;
  std::atomic<size_t> used_ = 0;
  std::atomic<size_t> peak_ = 0;
  std::atomic<size_t> judged_ = 0;  // The least that it has held since the last collection.
  // The sum of that over this and its parts. It can be below zero for a moment.
  std::atomic<ptrdiff_t> known_live_ = 0;
  std::atomic<size_t> threshold_;
  std::atomic<int> parts_ = 0;  // Those that hold anything. It can be below zero for a moment.
  std::function<void()> alarm_;
};

// An exact count for one thread at a time. It draws on a Budget in steps, so that most changes
// touch no shared memory.
class Account {
 public:
  // Without a budget it only counts.
  Account(std::shared_ptr<Budget> budget, size_t least_step)
      : budget_(std::move(budget)), least_step_(least_step) {}
  Account(const Account&) = delete;
  Account& operator=(const Account&) = delete;
  ~Account() { Detach(); }

  [[nodiscard]] size_t used() const { return used_; }
  [[nodiscard]] Budget* budget() const { return budget_.get(); }

  // Whether Charge(bytes) would leave the budget as it is.
  [[nodiscard]] bool Covers(size_t bytes) const { return used_ + bytes <= drawn_; }

  void Charge(size_t bytes) {
    used_ += bytes;
    if (used_ > drawn_) Draw(used_ + step());
  }

  void Refund(size_t bytes) {
    used_ -= bytes;
    if (drawn_ - used_ > 2 * step()) Draw(used_ + step());
  }

  // Makes the budget's count exact for this account.
  void Settle() { Draw(used_); }

  // Stops counting against the budget.
  void Detach();

 private:
  [[nodiscard]] size_t step() const { return std::max(least_step_, used_ / 64); }
  void Draw(size_t total);

  size_t used_ = 0;
  size_t drawn_ = 0;
  std::shared_ptr<Budget> budget_;
  size_t least_step_;
};

}  // namespace luad
