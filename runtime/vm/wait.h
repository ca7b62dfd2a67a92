// The one way for a task to wait. Sleep, channels, joins and locks are all kinds of Wait, so each
// has timeouts, cancellation and a description without code of its own.

#pragma once

#include <cstdint>
#include <lua.hpp>
#include <string>

#include "runtime/core/mailbox.h"
#include "runtime/core/timer.h"

namespace luad {

class RunningScript;
class Task;

// A binding makes one with Task::Begin, offers it to whatever it waits for, and ends with
// `return wait.Suspend(L)`, or `return wait.Return(L)` if there is no need to wait after all. The
// task owns it, so it is destroyed even if the binding raises, and before any other task runs.
class Wait : private Timer, private Message {
 public:
  // Who can complete a wait, which tells a deadlock from patience.
  enum class Source : uint8_t { kScript, kOutside };

  Wait(const Wait&) = delete;
  Wait& operator=(const Wait&) = delete;
  virtual ~Wait() = default;

  // A timeout that passes once the script's other ready tasks have had a turn.
  static constexpr Duration kOneTurn{-1};

  // Suspends the task until Complete, the timeout or a stop, and gives the binding's results.
  int Suspend(lua_State* L, Duration timeout = kForever, Source source = Source::kScript);

  // Gives the binding's results at once.
  int Return(lua_State* L);

  // Wakes the task. Any thread may call it, once, unless Withdraw has succeeded.
  void Complete();

  // The coroutine that is suspended in it. Null if it has not had to wait.
  [[nodiscard]] lua_State* thread() const { return thread_; }

  // What the task waits for, to follow "waits": "to receive from a channel".
  [[nodiscard]] virtual std::string Describe() const = 0;

  // The script that it waits for, if that is the task's own child.
  [[nodiscard]] virtual RunningScript* child() const { return nullptr; }

  // What the binding holds outside Lua while its task is running.
  [[nodiscard]] virtual size_t work_bytes() const { return 0; }

 protected:
  enum class Cause : uint8_t {
    kTimeout,
    kStop,
    kRefused,  // The task cannot be suspended, and no other task has run since Begin.
  };

  explicit Wait(Task& task) : task_(task) {}

  [[nodiscard]] Task& task() const { return task_; }

  // Gives the wait up. False means that it is too late: Complete has been called or will be, and
  // the task gets its results as if nothing had happened. That is why no value is ever lost.
  virtual bool Withdraw(Cause cause) = 0;

  // Pushes the results of a completed wait, and returns how many. The binding's stack is as it left
  // it. Can raise.
  virtual int Finish(lua_State* L) = 0;

  // The same after a timeout. By default: nil, "timeout".
  virtual int FinishTimedOut(lua_State* L);

 private:
  friend class Task;

  enum class End : uint8_t { kCompleted, kGivenUp };

  class Turn;

  int Leave(lua_State* L, Duration timeout, Source source);
  static int Continue(lua_State* L, int status, lua_KContext context);
  void Park(lua_State* L, Duration timeout, Source source);
  void Block(Duration timeout, Source source);
  void Wake(End end);
  // The task is asked to stop.
  void Interrupt();
  void Fire() final;
  void Deliver() final;

  Task& task_;
  lua_State* thread_ = nullptr;
  End end_ = End::kCompleted;
  bool blocked_ = false;
  bool hopeful_ = false;  // It can end without any other task of the script.
};

// The seconds at `index`, clamped to the range from zero to kForever. Raises for anything else.
Duration CheckSeconds(lua_State* L, int index);

// The same, but kForever for nil.
Duration OptTimeout(lua_State* L, int index);

// Pushes nil and `reason`, which is how an expected outcome is told.
int PushExpected(lua_State* L, const char* reason);

}  // namespace luad
