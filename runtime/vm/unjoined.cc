#include "runtime/vm/unjoined.h"

#include <fmt/format.h>

#include "runtime/vm/failure.h"

namespace luad {

size_t UnjoinedErrors::Add(uint64_t task_id, std::string task_name, Failure failure) {
  const size_t bytes = Footprint(failure);
  age_by_task_[task_id] = next_age_;
  by_age_.emplace_hint(by_age_.end(), next_age_++,
                       Entry{task_id, std::move(task_name), std::move(failure)});
  return bytes;
}

size_t UnjoinedErrors::Remove(uint64_t task_id) {
  const auto age = age_by_task_.extract(task_id);
  if (age.empty()) return 0;
  return Footprint(by_age_.extract(age.mapped()).mapped().failure);
}

std::optional<Failure> UnjoinedErrors::TakeFirst() {
  if (by_age_.empty()) return std::nullopt;
  Entry entry = std::move(by_age_.extract(by_age_.begin()).mapped());
  age_by_task_.erase(entry.task_id);
  return std::move(entry.failure);
}

bool UnjoinedErrors::Expire(uint64_t task_id, Instant when, bool fatal) {
  if (!age_by_task_.contains(task_id)) return false;
  expiries_.push_back({when, task_id, fatal});
  return true;
}

std::optional<Failure> UnjoinedErrors::TakeExpired(Instant now, size_t& freed_bytes) {
  for (; next_expiry() <= now; expiries_.pop_front()) {
    const Expiry& expiry = expiries_.front();
    const auto age = age_by_task_.find(expiry.task_id);
    if (age == age_by_task_.end()) continue;
    if (expiry.fatal) {
      Failure failure = by_age_.at(age->second).failure;
      freed_bytes += Remove(expiry.task_id);
      return failure;
    }
    freed_bytes += Remove(expiry.task_id);
  }
  return std::nullopt;
}

Instant UnjoinedErrors::next_expiry() const {
  return expiries_.empty() ? kNever : expiries_.front().when;
}

std::vector<std::string> UnjoinedErrors::TakeReports() {
  constexpr size_t kMostReported = 10;
  std::vector<std::string> reports;
  size_t count = 0;
  for (auto next = by_age_.lower_bound(first_unreported_); next != by_age_.end(); ++next) {
    if (++count > kMostReported) continue;
    const Entry& entry = next->second;
    reports.push_back(Report(entry.task_name + " failed and nobody has joined it", entry.failure));
  }
  if (count > kMostReported) {
    reports.push_back(fmt::format("{} more tasks failed", count - kMostReported));
  }
  first_unreported_ = next_age_;
  return reports;
}

}  // namespace luad
