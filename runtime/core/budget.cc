#include "runtime/core/budget.h"

#include <utility>

namespace luad {
namespace {

constexpr auto kRelaxed = std::memory_order_relaxed;

}  // namespace

Budget::Budget(size_t limit, std::shared_ptr<Budget> whole)
    : limit_(std::min(limit, kNoLimit)), whole_(std::move(whole)), threshold_(limit_) {}

void Budget::Charge(size_t bytes) {
  const size_t before = used_.fetch_add(bytes, kRelaxed);
  if (before + bytes > peak()) peak_.store(before + bytes, kRelaxed);
  if (alarm_ && OverThreshold()) alarm_();
  if (!whole_) return;
  if (before == 0 && bytes > 0) whole_->parts_.fetch_add(1, kRelaxed);
  whole_->Charge(bytes);
}

void Budget::Refund(size_t bytes) {
  const size_t before = used_.fetch_sub(bytes, kRelaxed);
  if (before - bytes < judged_.load(kRelaxed)) SetJudged(before - bytes);
  if (!whole_) return;
  if (before == bytes && bytes > 0) whole_->parts_.fetch_sub(1, kRelaxed);
  whole_->Refund(bytes);
}

bool Budget::FitsShare(size_t bytes, NamespaceShare share) const {
  const size_t own = used();
  return own + bytes <= share.Of(whole_->limit_, std::max(whole_->used(), own) - own);
}

void Budget::SetJudged(size_t bytes) {
  const auto change = static_cast<ptrdiff_t>(bytes - judged_.exchange(bytes, kRelaxed));
  for (Budget* budget = this; budget != nullptr; budget = budget->whole_.get()) {
    budget->known_live_.fetch_add(change, kRelaxed);
  }
}

template <typename IsFull, typename Size>
const Budget* Budget::BlamedBy(IsFull is_full, Size size) const {
  for (const Budget* whole = whole_.get(); whole != nullptr; whole = whole->whole_.get()) {
    if (is_full(*whole) && PassedShareOf(*whole, size)) return whole;
  }
  return nullptr;
}

template <typename Size>
std::optional<size_t> Budget::PassedShareOf(const Budget& whole, Size size) const {
  const std::optional<size_t> outer =
      whole_.get() == &whole ? whole.limit_ : whole_->PassedShareOf(whole, size);
  if (!outer) return std::nullopt;
  const size_t share = *outer / whole_->parts();
  return std::invoke(size, *this) > share ? std::optional(share) : std::nullopt;
}

bool Budget::WantsCollection() const {
  const auto is_full = [](const Budget& whole) { return !whole.alarm_ && whole.OverThreshold(); };
  return OverThreshold() || BlamedBy(is_full, &Budget::used) != nullptr || AddsToAlarm();
}

// Whoever hears the alarm takes a while, in which garbage alone could reach the hard limit.
bool Budget::AddsToAlarm() const {
  constexpr size_t kLeastGrowth = 64 * kKiB;
  const size_t live = judged_.load(kRelaxed);
  if (used() < live + live / 16 + kLeastGrowth) return false;
  for (const Budget* part = this; part->whole_; part = part->whole_.get()) {
    if (part->whole_->alarm_) return part->whole_->OverThreshold() && part->HoldsItsShare();
  }
  return false;
}

const Budget* Budget::JudgeLiveData() {
  SetJudged(used());
  if (used() > limit_) return this;
  for (Budget* budget = this; budget != nullptr && !budget->alarm_; budget = budget->whole_.get()) {
    if (budget->used() <= budget->limit_) budget->NoteLiveData(budget->used());
  }
  return BlamedBy([](const Budget& whole) { return !whole.alarm_ && whole.used() > whole.limit_; },
                  &Budget::used);
}

const Budget* Budget::Refuses(size_t bytes) const {
  // Lua builds a string in a buffer and then copies it, so one that fits needs room twice. There
  // may be garbage up to the threshold besides, and a buffer cannot wait for a collection.
  const auto least_live = [bytes](const Budget& part) { return (part.used() + bytes) / 9 * 4; };
  if (bytes > limit_ || least_live(*this) > limit_) return this;
  const auto is_full = [bytes](const Budget& whole) {
    return whole.used() + bytes > whole.limit_ + whole.limit_ / 4;
  };
  // A share has the same room for garbage as a limit.
  return BlamedBy(is_full, [&](const Budget& part) {
    const size_t live = std::max<ptrdiff_t>(part.known_live_.load(kRelaxed), 0);
    return std::max(live + bytes, least_live(part));
  });
}

bool Budget::OverThreshold() const { return used() > threshold_.load(kRelaxed); }

// Without this headroom, live data just under the limit would mean a collection for every object.
void Budget::NoteLiveData(size_t bytes) {
  threshold_.store(std::max(limit_, bytes + limit_ / 16), kRelaxed);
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
