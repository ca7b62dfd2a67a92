// An instance's life and its slices. The files instance_*.cc hold the rest.

#include "runtime/vm/instance.h"

#include <algorithm>

#include "runtime/core/channel.h"
#include "runtime/vm/context.h"
#include "runtime/vm/errand.h"
#include "runtime/vm/failure.h"
#include "runtime/vm/traceback.h"

namespace luad {

Instance& Instance::Create(Vm& vm, std::shared_ptr<RunningScript> script, InstanceSpec spec) {
  auto instance = std::make_shared<Instance>(vm, std::move(script), std::move(spec));
  return *(instance->self_ = instance);
}

Instance::Instance(Vm& vm, std::shared_ptr<RunningScript> script, InstanceSpec spec)
    : vm_(vm),
      script_(std::move(script)),
      main_(spec.main),
      place_(spec.place),
      employer_(std::move(spec.employer)),
      lent_cpu_(std::move(spec.lent_cpu)),
      worker_number_(place_ == Place::kRoot ? 0 : script_->NextWorkerNumber()),
      memory_(Heap::NewOwner(script_->budget(), /*brief=*/place_ == Place::kRoot)),
      owes_traceback_(place_ != Place::kWorker) {}

const ValueLimits& Instance::value_limits() const { return vm_.context().options.limits.value; }

void Instance::Deliver() {
  if (place_ != Place::kWorker) vm_.timers().Arm(deadline_timer_, script_->deadline());
  Announce();
}

void Instance::TakeOverActivity() {
  if (!std::exchange(stuck_, false)) script_->RemoveActivity();
}

void Instance::Unstick() {
  if (std::exchange(stuck_, false)) script_->AddActivity();
}

Instance::After Instance::RunSlice(lua_State* scheduler, Instant& now) {
  slice_start_ = counted_to_ = now;
  if (lent_cpu_ && lent_cpu_->lapsed()) lent_cpu_.reset();
  metered_ = script_->lasting() && !lent_cpu_;
  Enter(scheduler);
  SetCollectorShare();
  StartGrace(now);
  if (next_to_stop_ != nullptr) StopMoreTasks();
  if (collection_) WorkOnCollection(scheduler);
  if (debt_bytes_ > 0 && !aborting_) PayDebt(scheduler);
  vm_.heap().SetPayer(memory_, /*enforce=*/true);
  RunReadyTasks(scheduler);
  // A refusal that no task has met yet must not fall to the next script.
  FailIfRefused();
  task_ = host_task_;
  vm_.heap().SetPayer(nullptr, /*enforce=*/false);
  TakeDebt(scheduler);
  const bool wound_up = live_.empty() && WindUp(scheduler);

  now = Now();
  CountCpu(now);
  if (employer_) employer_->OnSliceEnd();
  if (wound_up) {
    End(scheduler);
    return After::kEnded;
  }
  if (live_.empty()) return After::kRunnable;
  const bool idle = ready_.empty();
  if (idle && hopes_ == 0 && !held() && !aborting_ && !std::exchange(stuck_, true)) {
    script_->RemoveActivity();
  }
  if (idle) TrimScratch(nullptr);
  const bool owes_grace = aborting_ && !forced_ && !grace_timer_.armed();
  scheduled_ = (!idle && !held()) || has_chores() || owes_grace;
  return scheduled_ ? After::kRunnable : After::kWaiting;
}

Duration Instance::TakeCpu(Instant now) {
  const Duration elapsed = now - std::exchange(counted_to_, now);
  Duration used = CpuTimeWithin(elapsed);
  const Duration collecting(std::exchange(vm_.collecting_ns, 0));
  if (collecting > Duration::zero() && collector_share_ < 1) {
    const double part = Seconds(collecting) / Seconds(std::max(elapsed, collecting));
    used -= std::chrono::duration_cast<Duration>(used * part * (1 - collector_share_));
  }
  cpu_ += used;
  return used;
}

void Instance::CountCpu(Instant now) {
  const Duration rest = TakeCpu(now);
  if (metered_ && aside_.task != nullptr) Meter(*aside_.task, rest);
  const Duration used = cpu_ - std::exchange(cpu_charged_, cpu_);
  const bool within_own = script_->ChargeCpu(used);
  const bool within_lent = !lent_cpu_ || lent_cpu_->Spend(used);
  if (live_.empty()) return;
  if (!within_own && !script_->failed()) {
    FailScript(script_->CpuFailure());
  } else if (!within_lent && !aborting_) {
    Fail(CpuFailure("the call", lent_cpu_->limit()));
  }
}

void Instance::Enter(lua_State* scheduler) {
  if (std::exchange(vm_.last_entered, this) == this) return;
  if (!anchors_.is_open()) {
    // The registry is the VM's, and must not grow at a script's expense.
    anchors_.Open(scheduler);
    vm_.AddResident(*this);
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
  while (!ready_.empty() && !slice_over_ && !held()) {
    script_->NoteRunning();
    Task& next = ready_.front();
    if (next.is_host()) return ReturnToHost();
    if (next.parked_stack_ != nullptr) {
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
  while (!self.ready_.empty() && !self.slice_over_) {
    const Task& next = self.ready_.front();
    if (next.parked_stack_ != nullptr || next.is_host()) break;
    self.task_ = PopFront(self.ready_);
    self.task_->Step();
    if (self.task_ != nullptr) self.EndStretch();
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
  TrimScratch(L);
  // What only one task at a time could hold is now held by as many as there are workers.
  const Wait* wait = task_->wait();
  const size_t held_bytes =
      stack_bytes_in_use() + Footprint(scratch_) + (wait != nullptr ? wait->work_bytes() : 0);
  Charge(held_bytes);
  task_->waiting_since = slice_start_;
  aside_ = {task_, L};
  Park(L);
  aside_ = {};
  Refund(held_bytes);
}

// Frees a large scratch buffer, unless a binding that is running on `L` may be using it.
void Instance::TrimScratch(lua_State* L) {
  if (scratch_.packed.capacity() <= 4 * kKiB) return;
  lua_Debug frame;
  const bool has_frame = L != nullptr && lua_getstack(L, 0, &frame) && lua_getinfo(L, "S", &frame);
  if (!has_frame || *frame.what != 'C') std::string().swap(scratch_.packed);
}

void Instance::Checkpoint(lua_State* L) {
  const bool trapped = std::exchange(vm_.trapped, 0) != 0;
  const bool collect =
      !FailIfRefused() && !script_->failed() && !forced_ && script_->budget()->WantsCollection();
  if (collect) script_->StartCollection();
  // Ticks do not start with the slice. Rounding to the nearest keeps slices at kSlice on average.
  if (collect || Now() - slice_start_ >= kSlice / 2) SetAside(L);
  task_->RaiseIfStopped(L, trapped);
}

Duration Instance::cpu_time() {
  cpu_reported_ = std::max(cpu_reported_, cpu_ + (Now() - counted_to_));
  return cpu_reported_;
}

std::string Instance::DescribeStack(const Task& task) const {
  lua_State* innermost = IsSetAside(task) ? aside_.thread
                         : task.wait()    ? task.wait()->thread()
                                          : nullptr;
  return TaskTraceback(innermost, task.thread());
}

void Instance::AddTask(Task& task) {
  live_.push_back(task);
  if (metered_ && task_ != nullptr) {
    if (task_->errand() != nullptr) task_->errand()->Adopt(task);
    task.orphaned_ = task_->orphaned_;
  }
  MakeReady(task);
  if (forced_) task.Force();
}

void Instance::RemoveTask(Task& task) {
  EndStretch();
  if (next_to_stop_ == &task) next_to_stop_ = NextOf(live_, task);
  task.ListItem<LiveTag>::unlink();
  task.ListItem<ErrandTag>::unlink();
  if (task.exposed_) exposed_threads_.erase(task.thread_);
  task_ = nullptr;
  anchors_.ReleaseThread({task.thread_, task.anchor_}, /*reuse=*/!task.exposed_);
  if (anchors_.has_surplus() && !surplus_timer_.armed()) DropSurplusSoon();
}

// Even if output has been resumed already: the observer may have stopped the script before that.
void Instance::AwaitOutput(lua_State* L) {
  // Other scripts may be waiting for the key. The next update starts with the pause instead.
  if (task_->in_update) {
    constexpr size_t kMostUnreadBytes = 2 * kMiB;  // Each event comes here twice.
    constexpr size_t kEventBytes = 64;
    unread_bytes_ += scratch_.packed.size() + kEventBytes;
    if (unread_bytes_ <= kMostUnreadBytes) return;
    luaL_error(L, "the function given to store.update cannot wait for its output to be read");
  }
  paused_ = script_->MustPause(*this);
  do {
    SetAside(L);
    task_->HeedStop(L);
  } while ((paused_ = !forced_ && script_->MustPause(*this)));
}

void Instance::ResumeOutput() { paused_ = false; }

// What must be done after the last task, and may take many slices. True when it is.
bool Instance::WindUp(lua_State* scheduler) {
  if (collection_) DropCollection();
  if (debt_bytes_ > 0) PayDebt(scheduler);
  while (!resources_.empty() && Now() < slice_end()) PopFront(resources_)->Release();
  return debt_bytes_ == 0 && resources_.empty();
}

void Instance::End(lua_State* scheduler) {
  if (std::optional<Failure> failure = aborting_ ? std::nullopt : unjoined_.TakeFirst()) {
    Fail(*std::move(failure));
  }
  LogUnjoined();
  deadline_timer_.Disarm();
  grace_timer_.Disarm();
  unjoined_timer_.Disarm();
  surplus_timer_.Disarm();
  scratch_ = {};
  children_vm_.reset();

  if (anchors_.Push(scheduler, Anchors::kStringMetatable) == LUA_TTABLE) {
    lua_pushliteral(scheduler, "");
    lua_pushnil(scheduler);
    lua_setmetatable(scheduler, -2);
  }
  lua_settop(scheduler, 0);
  anchors_.Close(scheduler);
  vm_.last_entered = nullptr;
  ListItem<Vm>::unlink();
  Refund(outside_bytes_);
  vm_.heap().EndOwner(memory_);
  if (vm_.exclusive()) vm_.heap().vm_account().Detach();

  if (employer_) employer_->OnEnd(aborting_);
  host_may_go_on_ = true;
  const std::shared_ptr<Instance> self = std::move(self_);
  script_->Leave(*this);
}

}  // namespace luad
