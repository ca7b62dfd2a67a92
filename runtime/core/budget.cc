#include "runtime/core/budget.h"

#include <utility>

namespace luad {
namespace {

constexpr auto kRelaxed = std::memory_order_relaxed;

}  // namespace

Budget::Budget(size_t limit, std::shared_ptr<Budget> whole)
    : limit_(std::min(limit, kNoLimit)), whole_(std::move(whole)), threshold_(limit_) {
  if (whole_) whole_->parts_.fetch_add(1, kRelaxed);
}

Budget::~Budget() {
  if (whole_) whole_->parts_.fetch_sub(1, kRelaxed);
}

void Budget::Charge(size_t bytes) {
  const size_t used = used_.fetch_add(bytes, kRelaxed) + bytes;
  if (used > peak()) peak_.store(used, kRelaxed);
  if (whole_) whole_->Charge(bytes);
}

void Budget::Refund(size_t bytes) {
  used_.fetch_sub(bytes, kRelaxed);
  if (whole_) whole_->Refund(bytes);
}

template <typename IsFull>
const Budget* Budget::BlamedBy(IsFull is_full, size_t more) const {
  size_t shares = 1;
  for (const Budget* whole = whole_.get(); whole != nullptr; whole = whole->whole_.get()) {
    shares *= whole->parts_.load(kRelaxed);
    if (is_full(*whole) && used() + more > whole->limit_ / shares) return whole;
  }
  return nullptr;
}

bool Budget::WantsCollection() const {
  return OverThreshold() ||
         BlamedBy([](const Budget& whole) { return whole.OverThreshold(); }) != nullptr;
}

const Budget* Budget::JudgeLiveData() {
  if (used() > limit_) return this;
  for (Budget* budget = this; budget != nullptr; budget = budget->whole_.get()) {
    if (budget->used() <= budget->limit_) budget->RaiseThreshold();
  }
  return BlamedBy([](const Budget& whole) { return whole.used() > whole.limit_; });
}

const Budget* Budget::Refuses(size_t bytes) const {
  // Lua builds a string in a buffer and then copies it, so one that fits needs room twice. There
  // may be garbage up to the threshold besides, and a buffer cannot wait for a collection.
  if (bytes > limit_ || used() + bytes > 2 * limit_ + limit_ / 4) return this;
  const auto is_full = [bytes](const Budget& whole) {
    return whole.used() + bytes > whole.limit_ + whole.limit_ / 4;
  };
  return BlamedBy(is_full, bytes);
}

bool Budget::OverThreshold() const { return used() > threshold_.load(kRelaxed); }

// Without this headroom, live data just under the limit would mean a collection for every object.
void Budget::RaiseThreshold() {
  threshold_.store(std::max(limit_, used() + limit_ / 16), kRelaxed);
}

void Account::Detach() {
  if (budget_ && drawn_ > 0) budget_->Refund(drawn_);
  budget_.reset();
}

void Account::Draw(size_t total) {
  const size_t before = std::exchange(drawn_, total);
  if (!budget_) return;
  if (total > before) {
    budget_->Charge(total - before);
  } else {
    budget_->Refund(before - total);
  }
}

}  // namespace luad
