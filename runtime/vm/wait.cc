#include "runtime/vm/wait.h"

#include <algorithm>
#include <cmath>

#include "runtime/vm/context.h"
#include "runtime/vm/instance.h"

namespace luad {

// Lets the script's other tasks run before a binding gives the results that it has pushed.
class Wait::Turn final : public Wait {
 public:
  Turn(Task& task, int results) : Wait(task), results_(results) {}
  [[nodiscard]] std::string Describe() const override { return "for its turn"; }

 private:
  bool Withdraw(Cause /*cause*/) override { return false; }
  int Finish(lua_State* /*L*/) override { return results_; }

  const int results_;
};

int Wait::Suspend(lua_State* L, Duration timeout, Source source) {
  if (timeout == Duration::zero()) {
    if (Withdraw(Cause::kTimeout)) {
      end_ = End::kGivenUp;
      return Return(L);
    }
    timeout = kForever;
  }
  if (timeout == kOneTurn) end_ = End::kGivenUp;
  return Leave(L, timeout, source);
}

int Wait::Leave(lua_State* L, Duration timeout, Source source) {
  thread_ = L;
  if (task_.is_host()) {
    // What the host has just completed went by mail, and must come before its own next turn.
    if (timeout == kOneTurn) task_.instance().vm().mailbox().DeliverAll();
    Block(timeout, source);
    task_.instance().DriveForHost();
    return Return(L);
  }
  // A yield from the script's own coroutine would land in the script, not in the scheduler.
  if (L == task_.thread() && lua_isyieldable(L)) {
    Block(timeout, source);
    // Only a Turn begins inside a continuation, which cannot yield by returning.
    const bool is_turn = timeout == kOneTurn && end_ == End::kCompleted;
    return is_turn ? lua_yieldk(L, 0, 0, Continue) : luad_yield(L, Continue);
  }
  Park(L, timeout, source);
  return Return(L);
}

int Wait::Continue(lua_State* L, int /*status*/, lua_KContext /*context*/) {
  return Task::Current(L).wait()->Return(L);
}

void Wait::Park(lua_State* L, Duration timeout, Source source) {
  constexpr size_t kLeastStackCharge = 64 * kKiB;
  Instance& instance = task_.instance();
  Quota& quota = instance.script().parked_waits();
  // Two tasks parked on one coroutine would unwind it out of order, and a host's callbacks share
  // this.
  const bool on_main_thread = lua_pushthread(L) != 0;
  lua_pop(L, 1);
  if (on_main_thread && Withdraw(Cause::kRefused)) {
    luaL_error(L, "a task cannot wait in a callback that runs on the host's main coroutine");
  }
  if (!quota.TryAdd()) {
    if (Withdraw(Cause::kRefused)) {
      const RuntimeLimits& limits = instance.vm().context().options.limits;
      luaL_error(L,
                 "too many tasks wait inside a coroutine or a callback from C "
                 "(the limit is %I for a script and %I for all)",
                 static_cast<lua_Integer>(limits.parked_waits_per_script),
                 static_cast<lua_Integer>(limits.parked_waits));
    }
    quota.Add();
  }
  const size_t charge = std::max(kLeastStackCharge, instance.stack_bytes_in_use());
  instance.Charge(charge);
  instance.EndStretch();
  Block(timeout, source);
  instance.Park(L);
  instance.Refund(charge);
  quota.Remove();
}

void Wait::Block(Duration timeout, Source source) {
  Instance& instance = task_.instance();
  if (timeout == kOneTurn) return instance.MakeReady(task_);
  blocked_ = true;
  task_.waiting_since = instance.slice_start();
  if (timeout != kForever) instance.vm().timers().Arm(*this, After(Now(), timeout));
  hopeful_ = timeout != kForever || source == Source::kOutside;
  if (hopeful_) instance.AddHope();
  // The request may have come while the binding was set aside.
  if (task_.must_stop()) Interrupt();
}

void Wait::Complete() {
  Vm& vm = task_.instance().vm();
  if (vm.IsRunningHere()) {
    Wake(End::kCompleted);
  } else {
    task_.instance().script().AddActivity();
    vm.mailbox().Post(*this);
  }
}

void Wait::Deliver() {
  task_.instance().TakeOverActivity();
  Wake(End::kCompleted);
}

void Wait::Wake(End end) {
  end_ = end;
  blocked_ = false;
  Disarm();
  Instance& instance = task_.instance();
  if (hopeful_) instance.RemoveHope();
  instance.MakeReady(task_);
}

void Wait::Fire() {
  if (Withdraw(Cause::kTimeout)) Wake(End::kGivenUp);
}

void Wait::Interrupt() {
  if (blocked_ && Withdraw(Cause::kStop)) Wake(End::kGivenUp);
}

int Wait::Return(lua_State* L) {
  Task& task = task_;
  if (end_ != End::kCompleted) task.HeedStop(L);
  task.NoteProgress();
  const int results = end_ == End::kCompleted ? Finish(L) : FinishTimedOut(L);
  task.DropWait();
  // Otherwise a loop that always finds a value ready would count as one that never waits.
  if (task.instance().OwesTurn()) [[unlikely]] {
    return task.BeginEvenIfStopping<Turn>(results).Leave(L, kOneTurn, Source::kScript);
  }
  return results;
}

int Wait::FinishTimedOut(lua_State* L) { return PushExpected(L, "timeout"); }

Duration CheckSeconds(lua_State* L, int index) {
  constexpr double kLongestSeconds = 1e9;
  const double seconds = luaL_checknumber(L, index);
  luaL_argcheck(L, !std::isnan(seconds), index, "seconds expected, got NaN");
  if (seconds >= kLongestSeconds) return kForever;
  return std::chrono::ceil<Duration>(std::chrono::duration<double>(std::max(seconds, 0.0)));
}

Duration OptTimeout(lua_State* L, int index) {
  return lua_isnoneornil(L, index) ? kForever : CheckSeconds(L, index);
}

int PushExpected(lua_State* L, const char* reason) {
  lua_pushnil(L);
  lua_pushstring(L, reason);
  return 2;
}

}  // namespace luad
