// An instance of a script that stays: a service or a REPL. It has no CPU limit of its own, so each
// task's time is counted: against its errand, or else against a limit between two waits.

#include <fmt/format.h>

#include <algorithm>

#include "runtime/vm/errand.h"
#include "runtime/vm/failure.h"
#include "runtime/vm/instance.h"

namespace luad {

void Instance::Meter(Task& task, Duration used) {
  if (Errand* errand = task.errand()) return errand->Spend(used, task);
  stretch_ += used;
  const Duration limit = script_->spec().limits.cpu;
  // The grace period bounds a task that is stopping.
  if (stretch_ <= limit || task.stopping() || aborting_) return;
  Failure failure = {ErrorKind::kCpu,
                     fmt::format("{} passed the CPU limit of {} between two waits", TaskName(task),
                                 FormatDuration(limit)),
                     DescribeStack(task)};
  const bool spared = task.orphaned_ || (script_->role() == Role::kRepl && place_ == Place::kRoot);
  if (!spared) return Fail(std::move(failure));
  script_->LogError(Report("a task was cancelled", failure));
  task.Cancel();
}

void Instance::CloseStretch() {
  const Instant now = Now();
  const Duration used = TakeCpu(now);
  if (task_->status() == Task::Status::kRunning || task_->errand() != nullptr) Meter(*task_, used);
  stretch_ = {};
  slice_over_ = slice_over_ || now - slice_start_ >= kSlice;
}

void Instance::CancelHog(Duration time) {
  Task* task = aside_.task;
  if (task == nullptr || task->errand() != nullptr || task->is_main() || stretch_ < time) return;
  script_->LogError(fmt::format("{} was cancelled, since it held the line up", TaskName(*task)));
  task->Cancel();
}

std::shared_ptr<Allowance> Instance::ShareCpu() {
  return task_->errand() != nullptr ? task_->errand()->ShareCpu() : lent_cpu_;
}

void Instance::HeedSharedCpu(lua_State* L) {
  if (task_->errand() == nullptr) return;
  const bool was_stopping = task_->stopping();
  task_->errand()->Spend(Duration::zero(), *task_);
  if (task_->stopping() != was_stopping) task_->RaiseStop(L);
}

bool Instance::BeginServing() {
  if (std::optional<Failure> failure = unjoined_.TakeFirst()) Fail(*std::move(failure));
  deadline_timer_.Disarm();
  serving_ = true;
  // Calls that wait need a coroutine each. Those kept for the next take a hundredth of the limit.
  constexpr size_t kMostIdleThreads = 2048;
  constexpr size_t kLimitForEach = 128 * kKiB;
  anchors_.set_most_idle(std::min(script_->budget()->limit() / kLimitForEach, kMostIdleThreads));
  return !aborting_;
}

void Instance::DropSurplusSoon() {
  vm_.timers().Arm(surplus_timer_, Now() + std::chrono::seconds(1));
}

// A recount may be in the middle of them.
void Instance::OnSurplusTimer() { collection_ ? DropSurplusSoon() : anchors_.DropSurplus(); }

}  // namespace luad
