// A script's presence in a VM: its tasks, its slices, and the enforcement of its limits.

#pragma once

#include <cstdint>
#include <lua.hpp>
#include <memory>
#include <string_view>

#include "absl/container/flat_hash_set.h"
#include "runtime/core/stack.h"
#include "runtime/core/value.h"
#include "runtime/vm/anchors.h"
#include "runtime/vm/running_script.h"
#include "runtime/vm/task.h"
#include "runtime/vm/unjoined.h"
#include "runtime/vm/vm.h"

namespace luad {

// A cycle that is under way may already have marked what is garbage by now.
inline constexpr int kCyclesInFullCollection = 2;

// Something outside Lua that a userdata holds. It is released when the instance ends, without
// waiting for the collector.
class Resource : public ListItem<Resource> {
 public:
  virtual void Release() = 0;

 protected:
  ~Resource() = default;
};

// Except where noted, only the thread that runs the VM may call it. It keeps itself alive from
// Launch until its last task has ended.
class Instance final : public ListItem<>,
                       public std::enable_shared_from_this<Instance>,
                       private Message {
 public:
  enum class After : uint8_t { kRunnable, kWaiting, kEnded };

  // Starts `script` in `vm`, with `main` as its first task. Any thread may call it.
  static void Launch(Vm& vm, std::shared_ptr<RunningScript> script, lua_CFunction main);

  // The instance whose slice is running.
  static Instance& Current(lua_State* L) { return *Vm::Of(L).instance(); }

  Instance(Vm& vm, std::shared_ptr<RunningScript> script, lua_CFunction main);

  [[nodiscard]] Vm& vm() const { return vm_; }
  [[nodiscard]] RunningScript& script() const { return *script_; }
  [[nodiscard]] const ValueLimits& value_limits() const;
  Anchors& anchors() { return anchors_; }
  [[nodiscard]] bool in_task() const { return task_ != nullptr; }
  [[nodiscard]] Task& task() const { return *task_; }

  // Room to build bytes in that survives a raise. It is safe across a poll, during which no other
  // task of the instance runs, but not across a call of the script's code.
  Value& scratch() { return scratch_; }

  // The coroutines of live tasks that the script has been given.
  absl::flat_hash_set<lua_State*>& exposed_threads() { return exposed_threads_; }

  void Hold(Resource& resource) { resources_.push_back(resource); }

  // --- Slices

  // Runs ready tasks for one slice. `scheduler` is the coroutine that calls; `now` is the time at
  // the start, and is set to the time at the end.
  After RunSlice(lua_State* scheduler, Instant& now);

  // Called wherever a task is interrupted. Enforces the memory limit, sets the instance aside if
  // its slice is over, and raises if the task has to stop.
  void Checkpoint(lua_State* L);

  // Leaves the running task on its C stack, and returns when it is run again.
  void Park(lua_State* L);
  [[nodiscard]] size_t stack_bytes_in_use() const { return stack_->bytes_in_use(); }

  // The CPU time used so far. It never goes back.
  Duration cpu_time();

  // --- Tasks

  uint64_t NextTaskId() { return ++last_task_id_; }
  void AddTask(Task& task);
  void RemoveTask(Task& task);
  void MakeReady(Task& task) {
    ready_.push_back(task);
    Announce();
  }

  // Counts the things that can wake a task without another task's help. With none left and no task
  // ready, the script is deadlocked.
  void AddHope() { ++hopes_; }
  void RemoveHope() { --hopes_; }

  // --- Memory

  [[nodiscard]] size_t memory_bytes() const { return memory_->used(); }
  // For memory outside Lua.
  void Charge(size_t bytes);
  void Refund(size_t bytes);
  // Has the limit looked at soon, if the budget asks for it.
  void CheckBudget();
  // A full collection, in slices and at the instance's expense. Gives up, and returns false, if
  // the task is asked to stop meanwhile.
  bool Collect(lua_State* L);
  // Fails the script if the allocator has refused it, and says whether it did.
  bool FailIfRefused();

  // --- Output

  // Hands `event` the observer, and sets the instance aside while that asks for it. Can raise.
  template <typename Event>
  void Tell(lua_State* L, const Event& event) {
    if (forced_ || script_->Tell(event) == Flow::kContinue) return;
    paused_ = true;
    SetAside(L);
    task_->RaiseIfStopped(L);
  }
  void ResumeOutput();

  // --- Failure

  // Fails the script, unless it has failed already.
  void Fail(Failure failure);
  // The script has failed: cancels every task.
  void Abort();
  [[nodiscard]] bool aborting() const { return aborting_; }
  // The first task to stop for a failure from outside shows where the script was.
  void NoteWhereStopped(lua_State* L);

  void OnUnjoinedError(const Task& task, Failure failure);
  void OnErrorJoined(const Task& task);
  void LogCleanupError(const Task& task, std::string_view message);

  // --- For RunningScript, from any thread

  void PostStart() { vm_.mailbox().Post(*this); }
  // Has `method` called on the VM's thread, unless the instance has ended by then.
  void Post(void (Instance::*method)());

 private:
  void Deliver() override;
  void Announce() {
    if (scheduled_ || paused_) return;
    scheduled_ = true;
    vm_.Announce(*this);
  }
  void Enter(lua_State* scheduler);
  void RunReadyTasks(lua_State* scheduler);
  static void RunOnStack(void* instance);
  void SetAside(lua_State* L);
  void SetAsideIfDue(lua_State* L);
  void End(lua_State* scheduler);

  void EnforceMemoryLimit(lua_State* L);
  void FailForMemory(const Budget& budget);
  void FailForDeadlock();
  void OnDeadline();
  void OnGraceOver();
  void LogUnjoined();
  void LogError(std::string_view text);

  Vm& vm_;
  const std::shared_ptr<RunningScript> script_;
  const lua_CFunction main_;
  std::shared_ptr<Instance> self_;
  Heap::Owner* const memory_;
  Anchors anchors_;
  Value scratch_;

  List<Task, LiveTag> live_;
  List<Task, ReadyTag> ready_;
  List<Resource, Resource> resources_;
  absl::flat_hash_set<lua_State*> exposed_threads_;
  UnjoinedErrors unjoined_;
  uint64_t last_task_id_ = 0;
  size_t hopes_ = 0;
  size_t outside_bytes_ = 0;
  size_t cleanup_errors_ = 0;

  Task* task_ = nullptr;
  Stack* stack_ = nullptr;
  Instant slice_start_;
  Duration cpu_{};
  Duration cpu_reported_{};
  uint32_t steps_ = 0;

  MethodTimer<Instance, &Instance::OnDeadline> deadline_timer_{*this};
  MethodTimer<Instance, &Instance::OnGraceOver> grace_timer_{*this};
  MethodTimer<Instance, &Instance::LogUnjoined> unjoined_timer_{*this};

  bool scheduled_ = false;  // The scheduler has it in a queue, or is running it.
  bool slice_over_ = false;
  bool paused_ = false;
  bool aborting_ = false;
  bool forced_ = false;
  bool noted_where_stopped_ = false;
};

inline Task& Task::Current(lua_State* L) { return Instance::Current(L).task(); }

}  // namespace luad
