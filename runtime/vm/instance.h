// A script's presence in a VM: its tasks, its slices, and the enforcement of its limits.

#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <lua.hpp>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "runtime/core/stack.h"
#include "runtime/core/value.h"
#include "runtime/vm/anchors.h"
#include "runtime/vm/recount.h"
#include "runtime/vm/running_script.h"
#include "runtime/vm/task.h"
#include "runtime/vm/unjoined.h"
#include "runtime/vm/vm.h"

namespace luad {

// Something outside Lua that a userdata holds. It is released when the instance ends, without
// waiting for the collector.
class Resource : public ListItem<Resource> {
 public:
  virtual void Release() = 0;

 protected:
  ~Resource() = default;
};

// What an instance works for, where that is more than its script. Calls come from its VM's thread.
class Employer {
 public:
  virtual ~Employer() = default;
  // For Place::kWorker: its own code has failed. Limits and deadlocks fail the script instead.
  virtual void OnError(Failure /*failure*/) {}  // NOLINT(performance-unnecessary-value-param)
  virtual void OnSliceEnd() {}
  // The last call. `aborted` means that it did not get to finish.
  virtual void OnEnd(bool aborted) = 0;
};

// What an instance is to its script.
enum class Place : uint8_t {
  kRoot,    // It runs the main chunk.
  kCopy,    // It is one of several that do.
  kWorker,  // It runs a function for another instance.
};

struct InstanceSpec {
  lua_CFunction main;  // Its first task.
  Place place = Place::kRoot;
  std::shared_ptr<Employer> employer = nullptr;
  // What its CPU time counts against besides its script's, from Instance::ShareCpu.
  std::shared_ptr<Allowance> lent_cpu = nullptr;
};

// A program that runs Lua code of its own in the VM, outside the scheduler.
class Host {
 public:
  // Gives the VM turns, and sleeps between them, until `done`.
  virtual void RunUntil(const bool& done) = 0;
  // The rest of thread.fork when the host calls it; see runtime/bindings/thread.h.
  virtual int ForkPinned(lua_State* L) = 0;
  // A Resource has been made, which must outlast the tasks when the host closes its state. Can
  // raise.
  virtual void OnNewResource(lua_State* L) = 0;

 protected:
  ~Host() = default;
};

// Except where noted, only the thread that runs the VM may call it. It keeps itself alive from
// Launch until its last task has ended.
class Instance final : public ListItem<>,
                       public ListItem<Vm>,
                       public RunningScript::Member,
                       public std::enable_shared_from_this<Instance>,
                       private Message {
 public:
  enum class After : uint8_t { kRunnable, kWaiting, kEnded };

  // Any thread may create one, and must then Launch it, or have the script Join it with others.
  static Instance& Create(Vm& vm, std::shared_ptr<RunningScript> script, InstanceSpec spec);
  void Launch() { script_->Join(std::array{this}); }

  // The instance that a binding is called in. Only a host's finalizers find none.
  static Instance* Find(lua_State* L) {
    luad_Control* control = luad_usablecontrol(L);
    return control != nullptr ? static_cast<Vm*>(control)->instance() : nullptr;
  }

  // The same, but raises if there is none.
  static Instance& Current(lua_State* L) {
    Instance* instance = Find(L);
    if (instance == nullptr) luaL_error(L, "luad cannot be used in a finalizer");
    return *instance;
  }

  Instance(Vm& vm, std::shared_ptr<RunningScript> script, InstanceSpec spec);

  [[nodiscard]] Place place() const { return place_; }
  [[nodiscard]] Employer* employer() const { return employer_.get(); }
  // Counts from 1 within the script. The root has 0.
  [[nodiscard]] uint64_t worker_number() const { return worker_number_; }
  [[nodiscard]] const std::shared_ptr<RunningScript>& shared_script() const { return script_; }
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

  // The VM for its children, once it has one. See PooledVm::NewForChildren.
  std::shared_ptr<Vm>& children_vm() { return children_vm_; }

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

  [[nodiscard]] Instant slice_start() const { return slice_start_; }

  // --- Tasks

  [[nodiscard]] bool IsSetAside(const Task& task) const { return &task == aside_.task; }
  // The frames of a task, which may be running, waiting or set aside.
  [[nodiscard]] std::string DescribeStack(const Task& task) const;

  uint64_t NextTaskId() { return ++last_task_id_; }
  void AddTask(Task& task);
  void RemoveTask(Task& task);
  void MakeReady(Task& task) {
    ready_.push_back(task);
    Announce();
  }

  // Counts the things that can wake a task without another task's help. With none left and no task
  // ready, the instance is stuck.
  void AddHope() { ++hopes_; }
  void RemoveHope() { --hopes_; }

  // A message has arrived that RunningScript::AddActivity counted.
  void TakeOverActivity();

  // --- Memory

  [[nodiscard]] size_t memory_bytes() const { return memory_->used(); }
  // For memory outside Lua.
  void Charge(size_t bytes);
  void Refund(size_t bytes);
  // Has the limit looked at soon, if the budget asks for it.
  void CheckBudget();
  // What a collection is for, in the order of how thorough it must be. The script pays for all of
  // one that it asks for itself, and otherwise for its own part of the VM.
  enum class Purpose : uint8_t { kLimit, kRoom, kScript };
  // Sets the instance aside until its garbage counts against it no more. Can raise.
  void Collect(lua_State* L, Purpose purpose);
  // Has it charged for the short strings that it holds, and that others have made and left.
  void AdoptOrphans();
  // A collection has found no room lately, and until this time another is not worth trying.
  Instant full_until;
  // Fails the script if the allocator has refused it, and says whether it did.
  bool FailIfRefused();

  // --- Output

  // Sets the instance aside if the script's output is paused. Can raise.
  void HeedPause(lua_State* L) {
    if (!task_->in_update) unread_bytes_ = 0;
    if (!aborting_ && script_->MustPause(*this)) AwaitOutput(L);
  }

  // Hands `event` the observer, and sets the instance aside while that asks for it. The event's
  // bytes are in scratch(). Can raise.
  template <typename Event>
  void Tell(lua_State* L, const Event& event) {
    HeedPause(L);
    if (!forced_ && script_->Tell(event) == Flow::kPause) AwaitOutput(L);
  }

  // --- Failure

  // The instance's own code has failed: that ends a worker, or the script if this is its root.
  void Fail(Failure failure);
  // Cancels every task.
  void Abort();
  // The same, without a grace period.
  void ForceTasks();
  [[nodiscard]] bool aborting() const { return aborting_; }
  // The first task to stop for a failure from outside shows where the script was.
  void NoteWhereStopped(lua_State* L);

  void OnUnjoinedError(const Task& task, Failure failure);
  void OnErrorJoined(const Task& task);
  void LogCleanupError(const Task& task, std::string_view message);
  // Nothing that could join the task is in sight any more. Unless `excused`, its error will fail a
  // service.
  void SettleUnjoined(uint64_t task_id, bool excused);

  // --- For a script that stays

  // The main chunk has loaded. False if the instance has failed meanwhile.
  bool BeginServing();

  // The running task has come to a wait, or to its end.
  void EndStretch() {
    if (metered_) CloseStretch();
  }
  // Whether it has kept the others from running for so long that it should now let them.
  [[nodiscard]] bool OwesTurn() const { return stretch_ >= kSlice; }

  // Cancels the task that is computing, if it has no errand and has been at it for `time`.
  void CancelHog(Duration time);

  // What a worker or child that the running task starts should be lent. May be null.
  std::shared_ptr<Allowance> ShareCpu();
  // Raises if such a borrower has passed the limit.
  void HeedSharedCpu(lua_State* L);

  // --- For a host

  // Makes the host's own code the instance's first task, in place of `main`. Can raise.
  void AdoptHost(lua_State* L, Host& host);
  [[nodiscard]] Host* host() const { return host_; }
  [[nodiscard]] bool has_other_tasks() const { return &live_.back() != host_task_; }
  // Runs the VM until the host's wait is over.
  void DriveForHost();
  // Makes that wait raise `error`.
  void InterruptHost(std::string error);
  [[nodiscard]] const std::string& host_error() const { return host_error_; }
  // The host's task ends, and the others are cancelled. Returns when the instance has ended.
  void DismissHost();

  // --- What RunningScript posts

  void ResumeOutput();
  void JoinCollection();
  void LeaveCollection();
  void OnDeadlock();

  // --- From any thread

  void PostStart() { vm_.mailbox().Post(*this); }
  // Has `work` invoked with the instance on the VM's thread, unless it has ended by then.
  template <typename Work>
  void Post(Work work) {
    script_->AddActivity();
    vm_.mailbox().PostCall([instance = shared_from_this(), work = std::move(work)]() mutable {
      if (instance->self_ == nullptr) return instance->script_->RemoveActivity();
      instance->TakeOverActivity();
      std::invoke(work, *instance);
      // Even with no task ready, since only the end of a slice can find it stuck again.
      instance->Announce();
    });
  }

 private:
  friend class Census;

  void Deliver() override;
  void Announce() {
    if (scheduled_) return;
    scheduled_ = true;
    vm_.Announce(*this);
  }
  [[nodiscard]] bool held() const { return paused_ || awaits_verdict_ || has_chores(); }
  // Work of the runtime's that is done in the instance's slices, ahead of its tasks.
  [[nodiscard]] bool has_chores() const {
    return next_to_stop_ != nullptr || collection_ || (debt_bytes_ > 0 && !aborting_);
  }
  // For a task that is woken by neither a message nor a hope.
  void Unstick();
  void Enter(lua_State* scheduler);
  void RunReadyTasks(lua_State* scheduler);
  static void RunOnStack(void* instance);
  void SetAside(lua_State* L);
  void AwaitOutput(lua_State* L);
  void TrimScratch(lua_State* L);
  void ReturnToHost();
  bool WindUp(lua_State* scheduler);
  void End(lua_State* scheduler);

  Duration TakeCpu(Instant now);
  void CountCpu(Instant now);
  void Meter(Task& task, Duration used);
  void CloseStretch();

  // A search for the instance's garbage.
  struct Collection {
    Purpose purpose = Purpose::kLimit;
    Heap::Owner* written_off = nullptr;  // When the recount is done.
    std::unique_ptr<Recount> recount;
    List<Resource, Resource> unchecked;
    bool met_weak_table = false;
    uint64_t until_cycle = 0;
  };

  [[nodiscard]] Instant slice_end() const { return slice_start_ + kSlice; }
  void OweCollection(Purpose purpose);
  void WorkOnCollection(lua_State* scheduler);
  void PayCollection(lua_State* scheduler);
  bool StartNextSearch(lua_State* scheduler);
  void StartRecount(lua_State* scheduler);
  bool ContinueRecount();
  void EndRecount();
  void DropCollection();
  void TakeDebt(lua_State* scheduler);
  void PayDebt(lua_State* scheduler);
  void SetCollectorShare();

  void StopTasks();
  void StopMoreTasks();
  void StartGrace(Instant now);
  void FailScript(Failure failure);
  size_t DescribeWaits(std::vector<std::string>& lines) const;
  void OnDeadline();
  void LogUnjoined();
  void OnUnjoinedTimer();
  void DropSurplusSoon();
  void OnSurplusTimer();

  Vm& vm_;
  const std::shared_ptr<RunningScript> script_;
  const lua_CFunction main_;
  const Place place_;
  const std::shared_ptr<Employer> employer_;
  std::shared_ptr<Allowance> lent_cpu_;
  std::shared_ptr<Vm> children_vm_;
  const uint64_t worker_number_;
  std::shared_ptr<Instance> self_;
  Heap::Owner* memory_;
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
  size_t unread_bytes_ = 0;  // Written inside store.update while the output was paused.

  Task* task_ = nullptr;
  Stack* stack_ = nullptr;
  // The task that is set aside, and the coroutine that it was executing.
  struct {
    Task* task = nullptr;
    lua_State* thread = nullptr;
  } aside_;
  Instant slice_start_;
  Instant counted_to_;  // `cpu_` holds the time up to here.
  Duration cpu_{};
  Duration cpu_charged_{};  // The part that the script has been charged.
  Duration stretch_{};      // Since the last wait of the running task, if it has no errand.
  Duration cpu_reported_{};
  uint32_t steps_ = 0;
  Task* next_to_stop_ = nullptr;
  uint64_t last_id_to_stop_ = 0;

  std::unique_ptr<Collection> collection_;
  size_t debt_bytes_ = 0;  // Of its allocation, what the collector has yet to work for.
  uint64_t debt_cycle_ = 0;
  double collector_share_ = 1;  // Of the collector's time, the part that counts as its own.

  Host* host_ = nullptr;
  Task* host_task_ = nullptr;
  std::string host_error_;
  bool host_may_go_on_ = false;

  MethodTimer<Instance, &Instance::OnDeadline> deadline_timer_{*this};
  MethodTimer<Instance, &Instance::ForceTasks> grace_timer_{*this};
  MethodTimer<Instance, &Instance::OnUnjoinedTimer> unjoined_timer_{*this};
  MethodTimer<Instance, &Instance::OnSurplusTimer> surplus_timer_{*this};

  bool scheduled_ = false;  // The scheduler has it in a queue, or is running it.
  bool slice_over_ = false;
  bool stuck_ = false;
  bool metered_ = false;  // The time of each task is counted.
  bool serving_ = false;
  bool paused_ = false;          // For its output.
  bool awaits_verdict_ = false;  // On the script's memory.
  bool may_hold_orphans_ = false;
  bool aborting_ = false;
  bool forced_ = false;
  bool owes_traceback_;  // See NoteWhereStopped.
};

inline Task& Task::Current(lua_State* L) { return Instance::Current(L).task(); }

}  // namespace luad
