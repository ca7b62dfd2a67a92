#include "runtime/vm/errand.h"

#include "runtime/vm/failure.h"
#include "runtime/vm/instance.h"

namespace luad {

Errand::Errand(Task& first, Duration cpu_limit) : first_(&first), own_cpu_(cpu_limit) {
  Adopt(first);
  first.Watch(*this);
}

void Errand::Adopt(Task& task) {
  task.errand_ = this;
  tasks_.push_back(task);
}

const std::shared_ptr<Allowance>& Errand::ShareCpu() {
  if (!shared_cpu_) shared_cpu_ = std::make_shared<Allowance>(own_cpu_.limit(), own_cpu_.used());
  return shared_cpu_;
}

void Errand::Spend(Duration time, Task& spender) {
  if (cpu().Spend(time)) {
    const bool held_up = first_->must_stop() && !MayGoOnComputing();
    if (held_up && spender.instance().IsSetAside(spender)) spender.Cancel();
    return;
  }
  if (std::exchange(overrun_, true)) return;
  Failure failure = CpuFailure(noun(), cpu().limit());
  failure.traceback = spender.instance().DescribeStack(spender);
  NoteFailure(std::move(failure));
  for (Task& task : tasks_) task.Cancel();
}

void Errand::NoteFailure(Failure failure) {
  if (!failure_) failure_ = std::move(failure);
}

void Errand::Stop(Failure failure) {
  constexpr Duration kTimeToReachAWait = std::chrono::milliseconds(100);
  if (first_->stopping()) return;
  computes_until_ = cpu().used() + kTimeToReachAWait;
  failure.traceback = first_->instance().DescribeStack(*first_);
  NoteFailure(std::move(failure));
  first_->Cancel();
}

void Errand::OnTaskEnd(Task& task) {
  // An errand that failed may simply not have got as far as joining its other tasks.
  while (Task* member = PopFront(tasks_)) {
    member->errand_ = nullptr;
    member->orphaned_ = failure_.has_value();
  }
  if (shared_cpu_ && !overrun_) shared_cpu_->Lapse();
  for (const uint64_t id : unjoined_) task.instance().SettleUnjoined(id, failure_.has_value());
  OnEnd(failure_);
}

}  // namespace luad
