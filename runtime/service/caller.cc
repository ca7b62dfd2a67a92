#include "runtime/service/caller.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/utf8.h"
#include "luad/packed.h"
#include "runtime/service/desk.h"

namespace luad {
namespace {

// Each batch is answered as soon as it is through, so the client can send more meanwhile.
constexpr size_t kMostCallsInBatch = 128;

}  // namespace

Batch::~Batch() { caller->Forget(*this); }

void Batch::Fire() { desk->ExpireRequests(*this); }

RoutingCaller::RoutingCaller(std::shared_ptr<Switchboard> switchboard, std::string_view name_space,
                             const ValueLimits& limits, std::shared_ptr<CallObserver> observer)
    : switchboard_(std::move(switchboard)),
      name_space_(name_space),
      limits_(limits),
      observer_(std::move(observer)) {}

void RoutingCaller::Send(std::span<const ServiceCall> calls) {
  std::vector<Answer> refused;
  size_t first = 0;
  for (size_t i = 0; i < calls.size(); ++i) {
    const ServiceCall& call = calls[i];
    absl::Status valid;
    if (!call.packed_args.empty())
      valid = ValidatePackedList(call.packed_args, "argument", limits_);
    if (valid.ok() && call.service == calls[first].service) continue;
    Route(calls.subspan(first, i - first), refused);
    first = valid.ok() ? i : i + 1;
    if (!valid.ok()) refused.push_back({call.tag, std::move(valid)});
  }
  Route(calls.subspan(first), refused);
  if (!refused.empty()) observer_->OnAnswers(refused);
}

void RoutingCaller::Resend(const Batch& batch, std::string_view service) {
  const Duration spent = Now() - batch.sent;
  std::vector<ServiceCall> calls;
  for (const Request& request : std::span(batch.requests).subspan(batch.next)) {
    if (request.expired) continue;
    calls.push_back({request.tag, service, request.function, request.packed_args,
                     request.timeout == kForever ? kForever : request.timeout - spent});
  }
  SendValid(calls);
}

void RoutingCaller::SendValid(std::span<const ServiceCall> calls) {
  std::vector<Answer> refused;
  Route(calls, refused);
  if (!refused.empty()) observer_->OnAnswers(refused);
}

void RoutingCaller::Route(std::span<const ServiceCall> calls, std::vector<Answer>& refused) {
  if (calls.empty()) return;
  const std::string_view name = calls.front().service;
  std::shared_ptr<const Desks> desks = switchboard_->Find(name_space_, name);
  const size_t copies = desks ? desks->size() : 1;
  const size_t share = std::min((calls.size() + copies - 1) / copies, kMostCallsInBatch);

  while (!calls.empty()) {
    const std::span some = calls.first(std::min(share, calls.size()));
    const absl::Status status =
        desks ? Submit(*desks, some, refused)
              : absl::NotFoundError(
                    fmt::format("there is no service named '{}'", Utf8Prefix(name, kMaxNameBytes)));
    if (absl::IsUnavailable(status)) {
      // Another version may have taken over since it was looked up.
      if (const auto tried = std::exchange(desks, switchboard_->Find(name_space_, name));
          tried != desks) {
        continue;
      }
    }
    if (!status.ok()) {
      for (const ServiceCall& call : some) refused.push_back({call.tag, status});
    }
    calls = calls.subspan(some.size());
  }
}

absl::Status RoutingCaller::Submit(const Desks& desks, std::span<const ServiceCall> calls,
                                   std::vector<Answer>& refused) {
  // Copies that are equally busy take turns.
  const auto& desk = *std::ranges::min_element(desks, {}, [](const std::shared_ptr<Desk>& copy) {
    const CallCounts counts = copy->counts();
    return std::pair(counts.in_flight, counts.answered);
  });
  auto batch = std::make_shared<Batch>(shared_from_this(), desk);
  batch->requests.reserve(calls.size());
  batch->bytes = sizeof(Batch);
  for (const ServiceCall& call : calls) {
    batch->requests.push_back(
        {call.tag, std::string(call.function), std::string(call.packed_args), call.timeout});
    batch->bytes += sizeof(Request) + call.function.size() + call.packed_args.size();
  }

  // Held throughout, so that a cancellation reaches the desk after the batch.
  const std::lock_guard lock(mutex_);
  if (cancelled_) {
    for (const ServiceCall& call : calls) refused.push_back({call.tag, {}, {}, cancelled_});
    return absl::OkStatus();
  }
  batches_.push_back(*batch);
  return desk->Submit(batch);
}

void RoutingCaller::Cancel(Failure failure) {
  // Before the lock, which letting go of a batch may take.
  std::vector<std::shared_ptr<Batch>> batches;
  const std::lock_guard lock(mutex_);
  if (cancelled_) return;
  cancelled_ = std::move(failure);
  for (Batch& listed : batches_) {
    if (const auto& batch = batches.emplace_back(listed.weak_from_this().lock())) {
      batch->desk->Cancel(batch, *cancelled_);
    }
  }
}

void RoutingCaller::Forget(Batch& batch) {
  const std::lock_guard lock(mutex_);
  batch.ListItem<>::unlink();
}

}  // namespace luad
