#include "client/load.h"

#include <algorithm>
#include <atomic>
#include <memory>
#include <utility>

#include "client/bell.h"
#include "client/call_check.h"
#include "client/call_failure.h"
#include "client/messages.h"

namespace luad::client {
namespace {

using Clock = std::chrono::steady_clock;

// How long the last calls may take after the duration, if they have no timeout.
constexpr std::chrono::seconds kLastCallsPatience{5};

// A wrong name or argument in the first answer, which is not worth measuring.
bool IsMistake(const absl::Status& refusal) {
  return absl::IsNotFound(refusal) || absl::IsInvalidArgument(refusal);
}

// A lane is a chain of calls, one at a time. Only the batcher's thread touches the result.
class Load {
 public:
  Load(const Client& client, const LoadPlan& plan, size_t lanes, LoadResult& result)
      : plan_(plan),
        result_(result),
        turns_(lanes),
        lanes_(lanes),
        owned_batcher_(client.NewCallBatcher({.calls = lanes})) {}
  Load(const Load&) = delete;
  Load& operator=(const Load&) = delete;
  // The batcher then cancels the calls in flight.
  ~Load() { ending_ = true; }

  // Rings when every lane has ended.
  [[nodiscard]] const Bell& done() const { return done_; }

  [[nodiscard]] Clock::time_point began() const { return began_; }

  absl::Status StartCall(Clock::time_point now) {
    return batcher_.Submit(plan_.call, [this, now](const auto& answer) { OnAnswer(now, answer); });
  }

 private:
  void OnAnswer(Clock::time_point started, const absl::StatusOr<v1::CallResponse*>& answer) {
    const Clock::time_point now = Clock::now();
    if (answer.ok()) {
      CountFailure(**answer);
      result_.report.latencies.Add(now - started);
      result_.report.elapsed = now - began_;
    } else {
      ++result_.report.unanswered;
      if (!ending_) result_.error.Update(answer.status());
    }
    const bool more = result_.error.ok() && (!plan_.duration || now - began_ < *plan_.duration) &&
                      (!plan_.count || turns_++ < *plan_.count);
    if (more && StartCall(now).ok()) return;
    if (--lanes_ == 0) done_.Ring();
  }

  void CountFailure(const v1::CallResponse& answer) {
    const std::unique_ptr<CallFailure> failure = FailureOf(answer);
    if (!failure) return;
    LoadReport::Errors& errors = result_.report.errors[failure->error.kind()];
    if (errors.count++ == 0) {
      errors.first_message = Exact(failure->error.message(), failure->error.message_bytes());
    }
    if (result_.first_failure == ExitStatus::kSuccess) result_.first_failure = failure->exit_status;

    if (result_.report.calls() > 0 || !answer.has_refusal()) return;
    const absl::Status refusal = StatusOf(answer.refusal());
    if (IsMistake(refusal)) result_.error.Update(refusal);
  }

  const LoadPlan& plan_;
  LoadResult& result_;
  const Clock::time_point began_ = Clock::now();
  uint64_t turns_;  // Taken towards the count.
  size_t lanes_;
  std::atomic<bool> ending_ = false;
  const Bell done_;
  // Last, as its callbacks use the rest, and that includes itself while it is destroyed.
  const std::unique_ptr<CallBatcher> owned_batcher_;
  CallBatcher& batcher_ = *owned_batcher_;
};

// So few that Submit never waits.
size_t CountLanes(const LoadPlan& plan) {
  const size_t fitting = std::max<size_t>(BatchLimits().bytes / BytesInMessage(plan.call), 1);
  return std::min<size_t>({plan.in_flight, fitting, plan.count.value_or(fitting)});
}

Clock::time_point DeadlineOf(const LoadPlan& plan) {
  const Clock::time_point soonest = Clock::now() + kLastCallsPatience;
  if (!plan.duration || plan.call.has_timeout()) return Clock::time_point::max();
  return soonest + std::min(*plan.duration, Clock::time_point::max() - soonest);
}

}  // namespace

absl::StatusOr<LoadResult> RunLoad(const Client& client, const LoadPlan& plan, const Bell& stop) {
  LoadResult result;
  const size_t lanes = result.report.in_flight = CountLanes(plan);
  Clock::duration waited{};
  {
    Load load(client, plan, lanes, result);
    for (size_t lane = 0; lane < lanes; ++lane) {
      if (absl::Status status = load.StartCall(Clock::now()); !status.ok()) return status;
    }
    const int done = load.done().descriptor();
    result.cut_short = AwaitReadableUntil(DeadlineOf(plan), done, stop.descriptor()) != done;
    waited = Clock::now() - load.began();
  }
  // A stall at the end must lower the rate.
  if (result.cut_short) result.report.elapsed = waited;
  if (IsMistake(result.error)) return result.error;
  if (result.report.calls() == 0 && !result.error.ok()) return result.error;
  return result;
}

}  // namespace luad::client
