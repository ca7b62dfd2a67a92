#include "runtime/embed/pinned_fork.h"

#include <optional>
#include <system_error>
#include <thread>

#include "runtime/bindings/thread.h"
#include "runtime/embed/loop.h"
#include "runtime/vm/crew.h"
#include "runtime/vm/instance.h"

namespace luad {
namespace {

// The VM's side. Awaiting the worker here keeps the VM's other tasks running until the fork is
// over.
int CallAndAwait(lua_State* L) {
  constexpr int kBelowResults = 2;
  lua_rotate(L, 1, -1);
  const int call = lua_pcall(L, 0, LUA_MULTRET, 0);
  luaL_checkstack(L, kBelowResults, "too many results");
  lua_pushvalue(L, 1);
  lua_pushvalue(L, 2);
  const int wait = lua_pcall(L, 1, 0, 0);
  // A deadlock in the wait is likely to follow from the function's own error.
  if (call != LUA_OK && wait != LUA_OK) lua_pop(L, 1);
  if (call != LUA_OK || wait != LUA_OK) return lua_error(L);
  return lua_gettop(L) - kBelowResults;
}

// Returns the status of the call that is on the stack, or nothing if it could not start.
std::optional<int> RunBothSides(lua_State* L, RunningScript& script, Crew& crew,
                                absl::FunctionRef<void()> on_wake) {
  Loop loop;
  if (loop.fd() < 0 || !crew.ReserveWorker()) return std::nullopt;
  Vm vm(script.context(), loop.mailbox(), Vm::Use::kExclusive, script.budget());
  crew.StartWorker(vm);

  std::optional<int> status;
  std::jthread moved;
  try {
    moved =
        std::jthread([L, &status] { status = lua_pcall(L, lua_gettop(L) - 1, LUA_MULTRET, 0); });
  } catch (const std::system_error&) {
    crew.Cancel();
  }
  for (Instant due = loop.Turn(vm); due != Pool::kRetire; due = loop.Turn(vm)) {
    loop.Sleep(due);
    on_wake();
  }
  if (moved.joinable()) moved.join();
  return status;
}

}  // namespace

int RunPinnedFork(lua_State* L, absl::FunctionRef<void()> on_wake) {
  lua_pushcfunction(L, CallAndAwait);
  lua_insert(L, 1);
  const std::optional<int> status =
      RunBothSides(L, Instance::Current(L).script(), CrewAt(L, -1), on_wake);
  if (!status) return luaL_error(L, "cannot fork: there is no thread or file descriptor left");
  return *status == LUA_OK ? lua_gettop(L) : lua_error(L);
}

}  // namespace luad
