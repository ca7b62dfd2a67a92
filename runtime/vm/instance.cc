// An instance's life and its slices. instance_limits.cc has the ways in which it fails.

#include "runtime/vm/instance.h"

#include <algorithm>

#include "runtime/vm/context.h"

namespace luad {

void Instance::Launch(Vm& vm, std::shared_ptr<RunningScript> script, lua_CFunction main) {
  const auto instance = std::make_shared<Instance>(vm, std::move(script), main);
  instance->self_ = instance;
  instance->script_->Join(*instance);
}

Instance::Instance(Vm& vm, std::shared_ptr<RunningScript> script, lua_CFunction main)
    : vm_(vm),
      script_(std::move(script)),
      main_(main),
      memory_(Heap::NewOwner(script_->budget())) {}

const ValueLimits& Instance::value_limits() const { return vm_.context().options.limits.value; }

void Instance::Deliver() {
  vm_.timers().Arm(deadline_timer_, script_->deadline());
  Announce();
}

void Instance::Post(void (Instance::*method)()) {
  vm_.mailbox().PostCall([instance = shared_from_this(), method] {
    if (instance->self_ != nullptr) (*instance.*method)();
  });
}

Instance::After Instance::RunSlice(lua_State* scheduler, Instant& now) {
  slice_start_ = now;
  Enter(scheduler);
  vm_.heap().SetPayer(memory_, /*enforce=*/true);
  RunReadyTasks(scheduler);
  vm_.heap().SetPayer(nullptr, /*enforce=*/false);

  now = Now();
  const Duration used = CpuTimeWithin(now - slice_start_);
  cpu_ += used;
  const bool within_limit = script_->ChargeCpu(used);
  if (live_.empty()) {
    End(scheduler);
    return After::kEnded;
  }
  const bool was_aborting = aborting_;
  if (!aborting_) {
    if (!within_limit) {
      Fail({ErrorKind::kCpu,
            "the script passed its CPU limit of " + FormatDuration(script_->spec().limits.cpu)});
    } else if (ready_.empty() && hopes_ == 0) {
      FailForDeadlock();
    }
  } else if (!forced_ && !grace_timer_.armed()) {
    // The grace period starts once the handlers could, however long the wait for this turn was.
    vm_.timers().Arm(grace_timer_, now + kGrace);
  }
  if (ready_.empty() && scratch_.packed.capacity() > 4 * kKiB) std::string().swap(scratch_.packed);
  scheduled_ = (!ready_.empty() && !paused_) || aborting_ != was_aborting;
  return scheduled_ ? After::kRunnable : After::kWaiting;
}

void Instance::Enter(lua_State* scheduler) {
  if (!anchors_.is_open()) {
    // The registry is the VM's, and must not grow at a script's expense.
    anchors_.Open(scheduler);
    vm_.heap().SetPayer(memory_, /*enforce=*/false);
    lua_pushcfunction(scheduler, main_);
    Task& main = Task::Spawn(scheduler, 0);
    lua_pop(scheduler, 1);
    if (aborting_) main.Cancel();
    return;
  }
  // Lua has one metatable for all strings, so each script puts its own in place for its slice.
  lua_pushliteral(scheduler, "");
  if (anchors_.Push(scheduler, Anchors::kStringMetatable) == LUA_TTABLE) {
    lua_setmetatable(scheduler, -2);
  } else {
    lua_pop(scheduler, 1);
  }
  lua_pop(scheduler, 1);
}

void Instance::RunReadyTasks(lua_State* scheduler) {
  slice_over_ = false;
  while (!ready_.empty() && !slice_over_ && !paused_) {
    if (Task& next = ready_.front(); next.parked_stack_ != nullptr) {
      task_ = PopFront(ready_);
      stack_ = std::exchange(next.parked_stack_, nullptr);
      stack_->Resume();
    } else {
      // The limits leave every script a stack. Should the system refuse one, a later turn retries.
      stack_ = Stack::Acquire();
      if (stack_ == nullptr) return;
      stack_->Start(RunOnStack, this);
    }
    task_ = nullptr;
    vm_.running = scheduler;
  }
}

// Runs tasks until the next one has a stack of its own. A task that parks keeps this stack, with
// this loop in it, which goes on when that task is done with it.
void Instance::RunOnStack(void* instance) {
  constexpr uint32_t kStepsPerClockReading = 128;
  Instance& self = *static_cast<Instance*>(instance);
  while (!self.ready_.empty() && self.ready_.front().parked_stack_ == nullptr &&
         !self.slice_over_) {
    self.task_ = PopFront(self.ready_);
    self.task_->Step();
    // Tasks that never execute a Lua instruction never meet a tick.
    if (++self.steps_ % kStepsPerClockReading == 0) {
      self.slice_over_ = Now() - self.slice_start_ >= kSlice;
    }
  }
}

void Instance::Park(lua_State* L) {
  task_->parked_stack_ = stack_;
  stack_->Suspend();
  luad_setrunning(L);
}

// Unlike a wait, this puts the task first in line: no other task of the script runs before it does.
void Instance::SetAside(lua_State* L) {
  slice_over_ = true;
  ready_.push_front(*task_);
  Park(L);
}

void Instance::SetAsideIfDue(lua_State* L) {
  // Ticks do not start with the slice. Rounding to the nearest one keeps slices at kSlice on
  // average.
  if (Now() - slice_start_ >= kSlice / 2) SetAside(L);
}

void Instance::Checkpoint(lua_State* L) {
  if (!FailIfRefused()) EnforceMemoryLimit(L);
  SetAsideIfDue(L);
  task_->RaiseIfStopped(L);
}

Duration Instance::cpu_time() {
  cpu_reported_ = std::max(cpu_reported_, cpu_ + (Now() - slice_start_));
  return cpu_reported_;
}

void Instance::AddTask(Task& task) {
  live_.push_back(task);
  MakeReady(task);
  if (forced_) task.Force();
}

void Instance::RemoveTask(Task& task) {
  task.ListItem<LiveTag>::unlink();
  if (task.exposed_) exposed_threads_.erase(task.thread_);
  task_ = nullptr;
  anchors_.ReleaseThread({task.thread_, task.anchor_}, /*reuse=*/!task.exposed_);
}

void Instance::ResumeOutput() {
  paused_ = false;
  if (!ready_.empty()) Announce();
}

void Instance::End(lua_State* scheduler) {
  if (std::optional<Failure> failure = aborting_ ? std::nullopt : unjoined_.TakeFirst()) {
    script_->Stop(*std::move(failure));
  }
  LogUnjoined();
  while (Resource* resource = PopFront(resources_)) resource->Release();
  deadline_timer_.Disarm();
  grace_timer_.Disarm();
  unjoined_timer_.Disarm();
  scratch_ = {};

  lua_pushliteral(scheduler, "");
  lua_pushnil(scheduler);
  lua_setmetatable(scheduler, -2);
  lua_pop(scheduler, 1);
  anchors_.Close(scheduler);
  Refund(outside_bytes_);
  vm_.heap().EndOwner(memory_);

  const std::shared_ptr<Instance> self = std::move(self_);
  script_->Leave(*this);
}

}  // namespace luad
