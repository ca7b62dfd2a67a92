// A scheduled coroutine inside a script.

#pragma once

#include <cassert>
#include <cstddef>
#include <cstdint>
#include <lua.hpp>
#include <new>
#include <string_view>
#include <utility>

#include "runtime/core/list.h"
#include "runtime/core/timer.h"
#include "runtime/vm/wait.h"

namespace luad {

class Errand;
class Instance;
class Stack;
class Task;

// Hears of a task's end, on the VM's thread, where nothing may touch Lua.
class TaskWatcher : public ListItem<TaskWatcher> {
 public:
  virtual void OnTaskEnd(Task& task) = 0;
  // Whether it will hand the task's error to the script, which otherwise counts as unjoined.
  [[nodiscard]] virtual bool TakesError() const { return true; }

 protected:
  ~TaskWatcher() = default;
};

struct ReadyTag;
struct LiveTag;
struct ErrandTag;

// A task lives in the userdata that scripts hold as its handle, so Lua owns it and its script pays
// for it. Its coroutine keeps that userdata until the task ends. No destructor runs: by then the
// task is on no list and owns nothing.
class Task final : public ListItem<ReadyTag>,
                   public ListItem<LiveTag>,
                   public ListItem<ErrandTag>,
                   private Timer {
 public:
  enum class Status : uint8_t { kRunning, kDone, kFailed, kCancelled };

  // The task that is executing. Defined in instance.h.
  static inline Task& Current(lua_State* L);

  // Replaces a function and its `arguments`, at the top of the stack, with the handle of a new task
  // that calls it. The task runs on `thread` if given, which must be empty and just below the
  // function, and is replaced too. Can raise.
  static Task& Spawn(lua_State* L, int arguments, lua_State* thread = nullptr);

  // Pushes a task that stands for whatever a host runs outside the scheduler. Can raise.
  static Task& NewForHost(lua_State* L, Instance& instance);

  [[nodiscard]] Instance& instance() const { return instance_; }
  [[nodiscard]] lua_State* thread() const { return thread_; }
  [[nodiscard]] uint64_t id() const { return id_; }
  [[nodiscard]] bool is_main() const { return id_ == 1; }
  [[nodiscard]] bool is_host() const { return is_host_; }
  [[nodiscard]] Status status() const { return status_; }
  [[nodiscard]] Wait* wait() const {
    return has_wait_ ? std::launder(reinterpret_cast<Wait*>(wait_storage_)) : nullptr;
  }
  [[nodiscard]] bool blocked() const { return has_wait_ && wait()->blocked_; }
  // The call or line that it works for, if any.
  [[nodiscard]] Errand* errand() const { return errand_; }

  void Watch(TaskWatcher& watcher) { watchers_.push_back(watcher); }

  // For a task that has ended, whose handle is at `handle`: pushes its results and returns how
  // many, or raises its error.
  int PushResults(lua_State* L, int handle);

  // Raises the error at the top of the stack as one that went through the frames in `traceback`.
  static int RaiseFrom(lua_State* L, std::string_view traceback);

  // Makes the task start even if it is cancelled before that. It then stops at its first wait.
  void RunEvenIfCancelled() { runs_if_cancelled_ = true; }

  // Raises if the task has to stop, or may not wait.
  void CheckMayWait(lua_State* L) {
    HeedStop(L);
    if (in_update) luaL_error(L, "the function given to store.update cannot wait");
  }

  // Starts a wait, after that check.
  template <typename Kind, typename... Arguments>
  Kind& Begin(lua_State* L, Arguments&&... arguments) {
    CheckMayWait(L);
    return BeginEvenIfStopping<Kind>(std::forward<Arguments>(arguments)...);
  }

  // For a wait that must pass a stop on to something else.
  template <typename Kind, typename... Arguments>
  Kind& BeginEvenIfStopping(Arguments&&... arguments) {
    static_assert(sizeof(Kind) <= sizeof(wait_storage_));
    DropWait();
    auto* made = new (wait_storage_) Kind(*this, std::forward<Arguments>(arguments)...);
    has_wait_ = true;
    assert(wait() == made);  // Wait must be its first base.
    return *made;
  }

  void DropWait() {
    Wait* dropped = wait();
    has_wait_ = false;
    if (dropped != nullptr) dropped->~Wait();
  }

  // A task stops in steps. Cancel makes it raise where it waits, or where it is next set aside. It
  // then unwinds, and its <close> handlers run and may wait. After kGrace, or Force, every
  // instruction and every wait raises.
  void Cancel();
  void Force();
  [[nodiscard]] bool stopping() const { return stop_ != Stop::kNone; }
  [[nodiscard]] bool must_stop() const { return stop_ == Stop::kRequested || forced(); }
  [[nodiscard]] bool unwinding() const { return stop_ >= Stop::kUnwinding; }
  [[nodiscard]] bool forced() const { return stop_ == Stop::kForced; }
  [[noreturn]] void RaiseStop(lua_State* L);
  // For a place where a task loses nothing by stopping.
  void HeedStop(lua_State* L) {
    if (must_stop()) RaiseStop(L);
  }

  // For a task that unwinds because `inner` did: both share one grace period.
  void ShareGrace(const Task& inner);

  // Raises if the task has to stop now. Called where it was interrupted while computing: by a
  // luad_trap if `trapped`.
  void RaiseIfStopped(lua_State* L, bool trapped = false);

  // The task has just got the result of a wait. It is not stopped during its next instructions, so
  // that a deadline does not take a received value from a task that was about to return it.
  void NoteProgress() {
    // Each interruption starts the count of instructions again, and a C function has none.
    constexpr uint8_t kMostInterruptionsSpared = 8;
    interruptions_spared_ = kMostInterruptionsSpared;
    counts_instructions_ = false;
  }

  // Follows every call that catches errors, and raises again what must not be caught. A call that
  // began while the task was unwinding belongs to a <close> handler, and catches as usual.
  void AfterProtectedCall(lua_State* L, bool began_unwinding);

  // The script has been given the task's coroutine, which therefore cannot serve another task.
  void Expose();

  // To within a slice, since reading the clock would take as long as a task switch.
  Instant waiting_since;
  // How many task.all, race, timeout and thread.fork calls the task is inside.
  uint8_t depth = 0;
  // The task is inside the function given to store.update.
  bool in_update = false;

 private:
  friend class Errand;
  friend class Instance;

  enum class Stop : uint8_t { kNone, kRequested, kUnwinding, kForced };

  Task(Instance& instance, uint64_t id) : instance_(instance), id_(id) {}

  static int Main(lua_State* L);
  static int OnError(lua_State* L);
  static int Conclude(lua_State* L, int status, lua_KContext context);
  void KeepResults(lua_State* L);
  void KeepError(lua_State* L);

  // Runs the task until it waits or ends. Called on a Stack.
  void Step();
  void End();
  // The grace timer counts as one hope while it is armed.
  void EndGraceBy(Instant end);
  void DisarmGrace();
  void Fire() override;

  // Packed so that a task's userdata fits the allocator's blocks of 448 bytes.
  Status status_ = Status::kRunning;
  Stop stop_ = Stop::kNone;
  uint8_t interruptions_spared_ = 0;
  bool counts_instructions_ = false;  // A trap has been set since the last NoteProgress.
  bool has_wait_ = false;
  bool started_ : 1 = false;
  bool runs_if_cancelled_ : 1 = false;
  bool is_host_ : 1 = false;
  bool exposed_ : 1 = false;
  bool orphaned_ : 1 = false;  // Its errand has failed, so its own failure is only logged.
  int anchor_ = 0;
  int result_count_ = 0;
  Instance& instance_;
  const uint64_t id_;
  lua_State* thread_ = nullptr;
  Stack* parked_stack_ = nullptr;
  Errand* errand_ = nullptr;
  List<TaskWatcher, TaskWatcher> watchers_;
  alignas(void*) mutable std::byte wait_storage_[216];
};

}  // namespace luad
