#include "runtime/vm/task.h"

#include <algorithm>
#include <string_view>

#include "runtime/vm/errand.h"
#include "runtime/vm/failure.h"
#include "runtime/vm/instance.h"
#include "runtime/vm/traceback.h"

namespace luad {
namespace {

// What <close> handlers get as the error while a task stops.
constexpr const char* kStopMessage = "cancelled";

// The stack of Task::Main.
constexpr int kHandle = 1;
constexpr int kMessageHandler = 2;

// The handle's one user value: a single result as it is, several in a list, or for a task that
// failed this pair.
constexpr int kError = 1;
constexpr int kTraceback = 2;

void PushErrorPair(lua_State* L, int error, std::string_view traceback) {
  lua_createtable(L, 2, 0);
  lua_pushvalue(L, error);
  lua_rawseti(L, -2, kError);
  lua_pushlstring(L, traceback.data(), traceback.size());
  lua_rawseti(L, -2, kTraceback);
}

// Pops a pair and raises its error. Task::OnError will go on from its traceback.
int RaisePair(lua_State* L) {
  lua_pushvalue(L, -1);
  Instance::Current(L).anchors().Set(L, Anchors::kJoinedError);
  lua_rawgeti(L, -1, kError);
  return lua_error(L);
}

}  // namespace

Task& Task::Spawn(lua_State* L, int arguments, lua_State* thread) {
  Instance& instance = Instance::Current(L);
  const int first = lua_gettop(L) - arguments - (thread != nullptr ? 1 : 0);
  auto* task = new (lua_newuserdatauv(L, sizeof(Task), 1)) Task(instance, instance.NextTaskId());
  instance.vm().SetKind(L, Kind::kTask);

  const Anchors::Thread anchored = thread != nullptr ? instance.anchors().AdoptThread(L, first)
                                                     : instance.anchors().TakeThread(L);
  if (!lua_checkstack(anchored.state, arguments + 4)) {
    instance.anchors().ReleaseThread(anchored, /*reuse=*/false);
    luaL_error(L, "too many arguments for a task");
  }
  task->thread_ = anchored.state;
  task->anchor_ = anchored.slot;
  if (thread != nullptr) task->Expose();

  lua_pushcfunction(task->thread_, Main);
  lua_pushvalue(L, -1);
  lua_xmove(L, task->thread_, 1);
  lua_pushcfunction(task->thread_, OnError);
  lua_insert(L, first);
  lua_xmove(L, task->thread_, arguments + 1);
  lua_settop(L, first);
  instance.AddTask(*task);
  return *task;
}

Task& Task::NewForHost(lua_State* L, Instance& instance) {
  auto* task = new (lua_newuserdatauv(L, sizeof(Task), 0)) Task(instance, instance.NextTaskId());
  lua_rawgeti(L, LUA_REGISTRYINDEX, LUA_RIDX_MAINTHREAD);
  task->thread_ = lua_tothread(L, -1);
  lua_pop(L, 1);
  task->is_host_ = task->started_ = task->exposed_ = true;
  return *task;
}

void Task::Step() {
  int arguments = 0;
  if (!started_) {
    if (stopping() && !runs_if_cancelled_) return End();
    started_ = true;
    arguments = lua_gettop(thread_) - 1;
  }
  int results = 0;
  const int status = lua_resume(thread_, nullptr, arguments, &results);
  if (status == LUA_YIELD) {
    // A host's C function may yield, which counts as task.yield.
    if (!blocked() && !ListItem<ReadyTag>::is_linked()) {
      lua_pop(thread_, results);
      instance_.MakeReady(*this);
    }
    return;
  }
  if (status != LUA_OK) {
    // Keeping the outcome ran out of memory or was stopped. A dead coroutine cannot be reused.
    instance_.FailIfRefused();
    exposed_ = true;
  }
  End();
}

// The one door into a script's code.
int Task::Main(lua_State* L) {
  const int arguments = lua_gettop(L) - kMessageHandler - 1;
  return Conclude(L, lua_pcallk(L, arguments, LUA_MULTRET, kMessageHandler, 0, Conclude), 0);
}

// Runs where the error was raised. Leaves the error as it is, and notes the traceback.
int Task::OnError(lua_State* L) {
  Instance& instance = Instance::Current(L);
  Anchors& anchors = instance.anchors();
  std::string& traceback = instance.scratch().packed;
  traceback.clear();
  // An error that came from a joined task goes on from where that task raised it.
  if (anchors.Push(L, Anchors::kJoinedError) == LUA_TTABLE) {
    lua_rawgeti(L, -1, kError);
    lua_rawgeti(L, -2, kTraceback);
    if (lua_rawequal(L, 1, -2)) traceback = lua_tostring(L, -1);
  }
  AppendTraceback(L, 0, traceback);

  PushErrorPair(L, 1, traceback);
  // Until the task has unwound, which may wait, the pair is kept under the task's address.
  anchors.SetFor(L, &instance.task());
  lua_settop(L, 1);
  return 1;
}

int Task::Conclude(lua_State* L, int status, lua_KContext /*context*/) {
  Task& task = Current(L);
  task.DropWait();
  const bool succeeded = status == LUA_OK || status == LUA_YIELD;
  if (task.instance_.FailIfRefused() || task.unwinding()) {
    // The task is cancelled all the same, but a broken <close> handler should not go unnoticed.
    if (status == LUA_ERRRUN && lua_type(L, -1) == LUA_TSTRING) {
      const std::string_view message = ToStringView(L, -1);
      if (!message.ends_with(kStopMessage)) task.instance_.LogCleanupError(task, message);
    }
    task.instance_.anchors().TakeFor(L, &task);
  } else if (succeeded) {
    task.KeepResults(L);
  } else {
    task.KeepError(L);
  }
  lua_settop(L, kHandle);
  return 1;
}

void Task::KeepResults(lua_State* L) {
  const int count = lua_gettop(L) - kMessageHandler;
  if (count > 1) {
    luaL_checkstack(L, 2, "too many results");
    lua_createtable(L, count, 0);
    lua_replace(L, kMessageHandler);
    for (int i = count; i > 0; --i) lua_rawseti(L, kMessageHandler, i);
  }
  if (count > 0) lua_setiuservalue(L, kHandle, 1);
  result_count_ = count;
  status_ = Status::kDone;
}

void Task::KeepError(lua_State* L) {
  const int error = lua_gettop(L);
  // Lua skips the message handler for a few errors, and then there is no traceback.
  if (instance_.anchors().TakeFor(L, this) != LUA_TTABLE) PushErrorPair(L, error, "");
  lua_pushvalue(L, -1);
  lua_setiuservalue(L, kHandle, 1);
  lua_pushvalue(L, error);
  lua_rawseti(L, -2, kError);
  if (std::ranges::none_of(watchers_, &TaskWatcher::TakesError)) {
    lua_rawgeti(L, -1, kTraceback);
    instance_.OnUnjoinedError(*this, DescribeError(L, error, ToStringView(L, -1)));
  }
  status_ = Status::kFailed;
}

void Task::End() {
  if (status_ == Status::kRunning) status_ = Status::kCancelled;
  DropWait();
  DisarmGrace();
  while (TaskWatcher* watcher = PopFront(watchers_)) watcher->OnTaskEnd(*this);
  // From here on the collector may free this object.
  instance_.RemoveTask(*this);
}

int Task::PushResults(lua_State* L, int handle) {
  if (status_ == Status::kCancelled) return luaL_error(L, "the task was cancelled");
  if (status_ == Status::kDone && result_count_ == 0) return 0;
  lua_getiuservalue(L, handle, 1);
  if (status_ == Status::kFailed) {
    instance_.OnErrorJoined(*this);
    return RaisePair(L);
  }
  if (result_count_ > 1) {
    const int list = lua_gettop(L);
    luaL_checkstack(L, result_count_, "too many results");
    for (int i = 1; i <= result_count_; ++i) lua_rawgeti(L, list, i);
  }
  return result_count_;
}

int Task::RaiseFrom(lua_State* L, std::string_view traceback) {
  PushErrorPair(L, lua_gettop(L), traceback);
  return RaisePair(L);
}

void Task::Cancel() {
  if (status_ != Status::kRunning || stopping()) return;
  stop_ = Stop::kRequested;
  if (has_wait_) wait()->Interrupt();
}

void Task::Force() {
  if (status_ != Status::kRunning || forced()) return;
  stop_ = Stop::kForced;
  if (has_wait_) wait()->Interrupt();
}

void Task::EndGraceBy(Instant end) {
  if (armed() && when() <= end) return;
  if (!armed()) instance_.AddHope();
  instance_.vm().timers().Arm(*this, end);
}

void Task::DisarmGrace() {
  if (armed()) instance_.RemoveHope();
  Disarm();
}

void Task::Fire() {
  instance_.RemoveHope();
  Force();
}

void Task::ShareGrace(const Task& inner) {
  if (!inner.started_ || !inner.unwinding() || !stopping()) return;
  if (inner.forced()) return Force();
  EndGraceBy(inner.when());
}

void Task::RaiseStop(lua_State* L) {
  DropWait();
  if (is_host_) {
    // The host cannot be stopped. It only gets an error, and may go on.
    stop_ = Stop::kNone;
    DisarmGrace();
    luaL_error(L, "%s", instance_.host_error().c_str());
  }
  instance_.NoteWhereStopped(L);
  if (stop_ == Stop::kRequested) {
    stop_ = Stop::kUnwinding;
    EndGraceBy(Now() + kGrace);
  }
  if (forced()) luad_interrupt(&instance_.vm());
  luad_raise(L, kStopMessage);
}

void Task::RaiseIfStopped(lua_State* L, bool trapped) {
  constexpr int kInstructionsSpared = 1000;
  if (forced() || (trapped && counts_instructions_)) interruptions_spared_ = 0;
  if (interruptions_spared_ > 0) {
    --interruptions_spared_;
    // Counting instructions is slow, and a task that keeps receiving would never be done with it.
    if (!must_stop()) return;
    counts_instructions_ = true;
    luad_trap(L, kInstructionsSpared);
    return;
  }
  if (must_stop() && (errand_ == nullptr || forced() || !errand_->MayGoOnComputing())) RaiseStop(L);
}

void Task::AfterProtectedCall(lua_State* L, bool began_unwinding) {
  if (instance_.FailIfRefused() || forced() || (unwinding() && !began_unwinding)) RaiseStop(L);
}

void Task::Expose() {
  if (!exposed_) instance_.exposed_threads().insert(thread_);
  exposed_ = true;
}

}  // namespace luad
