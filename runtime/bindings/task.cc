#include "runtime/bindings/task.h"

#include <array>

#include "runtime/bindings/task_group.h"
#include "runtime/bindings/task_lock.h"
#include "runtime/bindings/userdata.h"
#include "runtime/vm/embedded.h"
#include "runtime/vm/failure.h"
#include "runtime/vm/instance.h"

namespace luad {
namespace {

class SleepWait final : public Wait {
 public:
  explicit SleepWait(Task& task) : Wait(task) {}
  [[nodiscard]] std::string Describe() const override { return "in task.sleep"; }

 private:
  bool Withdraw(Cause /*cause*/) override { return true; }
  int Finish(lua_State* /*L*/) override { return 0; }
  int FinishTimedOut(lua_State* /*L*/) override { return 0; }
};

class JoinWait final : public Wait, private TaskWatcher {
 public:
  JoinWait(Task& task, Task& joined) : Wait(task), joined_(joined) { joined.Watch(*this); }
  [[nodiscard]] std::string Describe() const override { return "to join " + TaskName(joined_); }

 private:
  void OnTaskEnd(Task& /*task*/) override { Complete(); }
  int Finish(lua_State* L) override { return joined_.PushResults(L, 1); }

  bool Withdraw(Cause /*cause*/) override {
    const bool waiting = TaskWatcher::is_linked();
    TaskWatcher::unlink();
    return waiting;
  }

  Task& joined_;
};

Task& CheckTask(lua_State* L) {
  return Expect(L, 1, static_cast<Task*>(Vm::Of(L).ToKind(L, 1, Kind::kTask)), "task");
}

int Spawn(lua_State* L) {
  luaL_checkany(L, 1);
  SpawnTask(L, lua_gettop(L) - 1);
  return 1;
}

int SleepFor(lua_State* L, Duration duration) {
  return Task::Current(L).Begin<SleepWait>(L).Suspend(L, duration, Wait::Source::kOutside);
}

int Sleep(lua_State* L) {
  const Duration duration = CheckSeconds(L, 1);
  return SleepFor(L, duration == Duration::zero() ? Wait::kOneTurn : duration);
}

int MonotonicNow(lua_State* L) {
  lua_pushnumber(L, Seconds(Now().time_since_epoch()));
  return 1;
}

int Join(lua_State* L) {
  Task& joined = CheckTask(L);
  const Duration timeout = OptTimeout(L, 2);
  if (joined.status() != Task::Status::kRunning) return joined.PushResults(L, 1);
  Task& self = Task::Current(L);
  if (&self == &joined) return luaL_error(L, "a task cannot join itself");
  return self.Begin<JoinWait>(L, joined).Suspend(L, timeout);
}

int Cancel(lua_State* L) {
  Task& self = Task::Current(L);
  const bool was_stopping = self.stopping();
  CheckTask(L).Cancel();
  if (self.stopping() != was_stopping) self.RaiseStop(L);
  return 0;
}

int Status(lua_State* L) {
  static constexpr std::array kNames = {"running", "done", "failed", "cancelled"};
  lua_pushstring(L, kNames[static_cast<size_t>(CheckTask(L).status())]);
  return 1;
}

int ToString(lua_State* L) {
  lua_pushfstring(L, "task %I", static_cast<lua_Integer>(CheckTask(L).id()));
  return 1;
}

constexpr luaL_Reg kMethods[] = {{"join", Join}, {"cancel", Cancel}, {"status", Status}, {}};
constexpr luaL_Reg kMetamethods[] = {{"__close", Cancel}, {"__tostring", ToString}, {}};
constexpr luaL_Reg kFunctions[] = {
    {"spawn", Spawn},         {"sleep", Sleep},  {"yield", YieldTask},
    {"now", MonotonicNow},    {"all", TaskAll},  {"race", TaskRace},
    {"timeout", TaskTimeout}, {"lock", NewLock}, {}};

}  // namespace

int YieldTask(lua_State* L) { return SleepFor(L, Wait::kOneTurn); }

void SpawnTask(lua_State* L, int arguments) {
  const int body = lua_gettop(L) - arguments;
  lua_State* thread = lua_tothread(L, body);
  if (thread == nullptr) {
    luaL_argexpected(L, lua_isfunction(L, body), body, "function or coroutine");
  } else {
    lua_Debug frame;
    const bool unstarted =
        lua_status(thread) == LUA_OK && !lua_getstack(thread, 0, &frame) && lua_gettop(thread) == 1;
    luaL_argcheck(L, unstarted, body, "the coroutine has already started");
    lua_xmove(thread, L, 1);
    lua_insert(L, body + 1);
  }
  Task::Spawn(L, arguments, thread);
}

void PushTaskModule(lua_State* L) {
  DefineKind(L, Kind::kTask, "task", kMethods, kMetamethods);
  lua_pop(L, 1);
  lua_newtable(L);
  luaL_setfuncs(L, kFunctions, 0);

  PushEmbedded(L, Embedded::kTask);
  lua_pushvalue(L, -2);
  DefineLock(L);
  lua_getglobal(L, "type");
  lua_getglobal(L, "error");
  lua_call(L, 4, 0);
}

}  // namespace luad
