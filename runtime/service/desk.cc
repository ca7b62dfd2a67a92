#include "runtime/service/desk.h"

#include <fmt/format.h>

#include <algorithm>

#include "runtime/service/caller.h"
#include "runtime/service/running_call.h"
#include "runtime/vm/context.h"
#include "runtime/vm/failure.h"

namespace luad {
namespace {

// Few enough that their coroutines are all recycled, and that older tasks get turns in between.
constexpr int kCallsStartedAtOnce = 32;

// A task that has computed for this long is why a REPL seems stuck.
constexpr Duration kHogTime = std::chrono::milliseconds(200);

}  // namespace

class Desk::Idle final : public Wait {
 public:
  Idle(Task& task, Desk& desk) : Wait(task), desk_(desk) {}

  int Run(lua_State* L) {
    if (!desk_.queue_.empty()) return Suspend(L, kOneTurn);
    desk_.idle_ = this;
    return Suspend(L, kForever, Source::kOutside);
  }

  [[nodiscard]] std::string Describe() const override {
    if (desk_.retiring_) return "for the last calls to finish";
    return desk_.is_service() ? "for calls" : "for a line";
  }

 private:
  bool Withdraw(Cause /*cause*/) override {
    desk_.idle_ = nullptr;
    return true;
  }

  int Finish(lua_State* /*L*/) override { return 0; }
  int FinishTimedOut(lua_State* /*L*/) override { return 0; }

  Desk& desk_;
};

Instance& Desk::Open(Vm& vm, std::shared_ptr<RunningScript> script, lua_CFunction main,
                     Place place) {
  most_queued_bytes_ = vm.context().options.limits.queued_call_bytes;
  vm_ = &vm;
  instance_ = &Instance::Create(vm, std::move(script), {main, place, shared_from_this()});
  return *instance_;
}

// Under the lock, which keeps the VM from going away. The work may come after the instance's end.
template <typename Work>
void Desk::Post(Work work) {
  if (vm_ == nullptr) return;
  vm_->mailbox().PostCall([self = shared_from_this(), work = std::move(work)]() mutable {
    work();
    self->Flush();
  });
}

absl::Status Desk::Submit(const std::shared_ptr<Batch>& batch) {
  const std::lock_guard lock(mutex_);
  if (!closed_.ok()) return closed_;
  if (queued_bytes_ > 0 && queued_bytes_ + batch->bytes > most_queued_bytes_) {
    return absl::ResourceExhaustedError(
        fmt::format("service '{}' has reached the limit of {} of calls that wait to start",
                    service_, FormatBytes(most_queued_bytes_)));
  }
  queued_bytes_ += batch->bytes;
  in_flight_ += batch->requests.size();
  Post([this, batch] { Receive(batch); });
  return absl::OkStatus();
}

void Desk::Receive(const std::shared_ptr<Batch>& batch) {
  if (instance_ == nullptr) {
    in_flight_ -= std::ranges::count(std::span(batch->requests).subspan(batch->next), false,
                                     &Request::expired);
    batch->caller->Resend(*batch, service_);
    return ReleaseRequests(*batch);
  }
  batch->place = queue_.insert(queue_.end(), batch);
  ExpireRequests(*batch);
  WakeIfDue();
}

void Desk::ExpireRequests(Batch& batch) {
  std::optional<Duration> soonest;
  const Duration waited = Now() - batch.sent;
  for (Request& request : std::span(batch.requests).subspan(batch.next)) {
    if (request.expired) continue;
    request.expired = request.timeout <= waited;
    if (request.expired) {
      AddAnswer(batch.shared_from_this(), request.tag).failure =
          TimeoutFailure(noun(), request.timeout);
    } else {
      soonest = std::min(soonest.value_or(kForever), request.timeout);
    }
  }
  if (soonest) {
    instance_->vm().timers().Arm(batch, After(batch.sent, *soonest));
  } else {
    ReleaseRequests(batch);
  }
  Flush();
}

void Desk::ReleaseRequests(Batch& batch) {
  batch.Disarm();
  batch.requests = std::vector<Request>();
  batch.next = 0;
  queued_bytes_ -= std::exchange(batch.bytes, 0);
  if (const auto place = std::exchange(batch.place, std::nullopt)) queue_.erase(*place);
}

void Desk::Cancel(std::shared_ptr<Batch> batch, Failure failure) {
  const std::lock_guard lock(mutex_);
  Post([this, batch = std::move(batch), failure = std::move(failure)] {
    for (const Request& request : std::span(batch->requests).subspan(batch->next)) {
      if (!request.expired) AddAnswer(batch, request.tag).failure = failure;
    }
    ReleaseRequests(*batch);
    for (RunningCall& call : batch->running) call.Stop(failure);
    if (!is_service() && instance_ != nullptr) instance_->CancelHog(kHogTime);
  });
}

void Desk::Retire() {
  const std::lock_guard lock(mutex_);
  if (!closed_.ok()) return;
  closed_ = absl::UnavailableError(fmt::format("service '{}' has been retired", service_));
  Post([this] {
    retiring_ = true;
    if (instance_ != nullptr && loading_) instance_->Abort();
    WakeIfDue();
  });
}

void Desk::WakeIfDue() {
  const bool due = !queue_.empty() || (retiring_ && running_ == 0);
  if (due && idle_ != nullptr) std::exchange(idle_, nullptr)->Complete();
}

bool Desk::BeginLoading() {
  loading_ = true;
  return !retiring_;
}

int Desk::Serve(lua_State* L) {
  Of(L).loading_ = false;
  return Continue(L, LUA_OK, 0);
}

int Desk::Continue(lua_State* L, int /*status*/, lua_KContext /*context*/) {
  Desk& self = Of(L);
  while (!self.retiring_ || !self.queue_.empty() || self.running_ > 0) {
    lua_pushcfunction(L, Dispatch);
    lua_pushvalue(L, 1);
    lua_callk(L, 1, 0, 0, Continue);
  }
  self.instance_->Abort();
  return 0;
}

int Desk::Dispatch(lua_State* L) {
  Desk& self = Of(L);
  Task& main = self.instance_->task();
  main.HeedStop(L);
  for (int i = 0; i < kCallsStartedAtOnce && !self.queue_.empty(); ++i) {
    Batch& batch = *self.queue_.front();
    self.StartNext(L);
    if (batch.next == batch.requests.size()) self.ReleaseRequests(batch);
  }
  if (self.retiring_ && self.queue_.empty() && self.running_ == 0) return 0;
  return main.Begin<Idle>(L, self).Run(L);
}

// If this raises, the request stays in the queue.
void Desk::StartNext(lua_State* L) {
  const std::shared_ptr<Batch>& batch = queue_.front();
  Request& request = batch->requests[batch->next];
  const size_t most = instance_->vm().context().options.limits.running_calls;
  if (request.expired) {
    // It has had its answer.
  } else if (running_ >= most) {
    AddAnswer(batch, request.tag).refusal = absl::ResourceExhaustedError(
        fmt::format("service '{}' has reached the limit of {} calls at once", service_, most));
  } else {
    lua_pushcfunction(L, answer_);
    lua_pushvalue(L, 1);
    Task& task = Task::Spawn(L, 1);
    lua_pop(L, 1);
    RunningCall::Start(task, batch, request);
    ++running_;
  }
  ++batch->next;
}

void Desk::OnCallEnd(bool begun) {
  --running_;
  if (begun) --begun_;
  if (!crowded()) instance_->full_until = {};
  if (retiring_) WakeIfDue();
}

Answer& Desk::AddAnswer(const std::shared_ptr<Batch>& batch, CallTag tag) {
  if (batch != answered_batch_) {
    Flush();
    answered_batch_ = batch;
  }
  return answers_.emplace_back(tag);
}

void Desk::Flush() {
  if (answers_.empty()) return;
  in_flight_ -= answers_.size();
  answered_ += answers_.size();
  failed_ += std::ranges::count_if(
      answers_, [](const Answer& answer) { return answer.failure || !answer.refusal.ok(); });
  answered_batch_->caller->observer().OnAnswers(answers_);
  answers_.clear();
  answered_batch_.reset();
}

Failure Desk::Interruption() const {
  std::optional<Failure> failure = instance_->script().failure();
  if (!failure) return {ErrorKind::kCancelled, fmt::format("{} was cancelled", noun())};
  if (is_service() && failure->kind != ErrorKind::kInterrupted) {
    failure->message = fmt::format("service '{}' failed: {}", service_, failure->message);
  }
  return *std::move(failure);
}

void Desk::OnEnd(bool /*aborted*/) {
  absl::Status why = absl::UnavailableError(Interruption().message);
  {
    const std::lock_guard lock(mutex_);
    vm_ = nullptr;
    closed_ = std::move(why);
  }
  instance_ = nullptr;
  while (!queue_.empty()) Receive(std::shared_ptr(queue_.front()));
}

}  // namespace luad
