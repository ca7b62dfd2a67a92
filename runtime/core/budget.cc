#include "runtime/core/budget.h"

#include <limits>
#include <utility>

namespace luad {
namespace {

constexpr auto kRelaxed = std::memory_order_relaxed;

// More than any machine has, and small enough that sums of limits cannot overflow.
constexpr size_t kLargestLimit = std::numeric_limits<size_t>::max() / 8;

}  // namespace

Budget::Budget(size_t limit, std::shared_ptr<Budget> whole)
    : limit_(std::min(limit, kLargestLimit)), whole_(std::move(whole)), threshold_(limit_) {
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

bool Budget::WantsCollection() const {
  return OverThreshold() || (whole_ && whole_->OverThreshold() && OverShare());
}

const Budget* Budget::JudgeLiveData() {
  if (used() > limit_) return this;
  RaiseThreshold();
  if (!whole_) return nullptr;
  if (whole_->used() <= whole_->limit_) {
    whole_->RaiseThreshold();
    return nullptr;
  }
  return OverShare() ? whole_.get() : nullptr;
}

const Budget* Budget::Refuses(size_t bytes) const {
  // Lua builds a string in a buffer and then copies it, so one that fits needs room twice. There
  // may be garbage up to the threshold besides, and a buffer cannot wait for a collection.
  if (bytes > limit_ || used() + bytes > 2 * limit_ + limit_ / 4) return this;
  const bool whole_is_full = whole_ && whole_->used() + bytes > whole_->limit_ + whole_->limit_ / 4;
  return whole_is_full && OverShare(bytes) ? whole_.get() : nullptr;
}

bool Budget::OverShare(size_t more) const {
  return used() + more > whole_->limit_ / whole_->parts_.load(kRelaxed);
}

bool Budget::OverThreshold() const { return used() > threshold_.load(kRelaxed); }

// Without this headroom, live data just under the limit would mean a collection for every object.
void Budget::RaiseThreshold() {
  threshold_.store(std::max(limit_, used() + limit_ / 16), kRelaxed);
}

void Account::Detach() {
  if (budget_) budget_->Refund(drawn_);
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
