#include "server/rpc/load.h"

#include <fmt/core.h>

#include <algorithm>

#include "server/limits.h"

namespace luad::server {
namespace {

// Up to this many accounts are kept while empty, which spares a lone client's calls an allocation.
constexpr size_t kKeptAccounts = 64;

// The part of the last `bytes` of a call's `total` that counts. What is never refused must not, or
// a namespace could take more than its share of what the others see.
ptrdiff_t Counted(size_t bytes, size_t total) {
  return static_cast<ptrdiff_t>(std::min(bytes, std::max(total, kSmallRpcBytes) - kSmallRpcBytes));
}

}  // namespace

Load::Lease::~Lease() {
  Refund(bytes_);
  const std::lock_guard lock(load_.mutex_);
  --load_.calls_;
  if (--account_.second.calls == 0 && load_.accounts_.size() > kKeptAccounts) {
    load_.accounts_.erase(load_.accounts_.find(account_.first));
  }
}

bool Load::Lease::Charge(size_t bytes, Use use) {
  const ptrdiff_t counted = Counted(bytes, bytes_ += bytes);
  if (counted == 0) return true;
  const size_t all = std::max<ptrdiff_t>(load_.bytes_ += counted, 0);
  const size_t own = std::max<ptrdiff_t>(account_.second.bytes += counted, 0);
  // Other threads may have changed one sum and not yet the other.
  const size_t room = load_.share_.Of(load_.most_bytes_, all > own ? all - own : 0);
  return own <= (use == Use::kRequest ? room / 4 * 3 : room);
}

void Load::Lease::Refund(size_t bytes) {
  const ptrdiff_t counted = Counted(bytes, bytes_.fetch_sub(bytes));
  if (counted == 0) return;
  account_.second.bytes -= counted;
  load_.bytes_ -= counted;
}

absl::StatusOr<std::shared_ptr<Load::Lease>> Load::Open(const std::string& name_space) {
  const std::lock_guard lock(mutex_);
  auto account = accounts_.find(name_space);
  const size_t own = account != accounts_.end() ? account->second.calls : 0;
  if (own >= share_.Of(most_calls_, calls_ - own)) {
    return absl::ResourceExhaustedError(
        share_.Refusal(fmt::format("{} open RPCs (--max-rpcs)", most_calls_)));
  }
  if (account == accounts_.end()) account = accounts_.try_emplace(name_space).first;
  ++calls_;
  ++account->second.calls;
  return std::make_shared<Lease>(*this, *account);
}

}  // namespace luad::server
