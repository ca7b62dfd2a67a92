#include "runtime/bindings/coroutine.h"

#include "runtime/vm/failure.h"
#include "runtime/vm/instance.h"

namespace luad {
namespace {

// Lua's own function, which is the wrapper's upvalue, on the wrapper's stack.
int CallStock(lua_State* L) { return lua_tocfunction(L, lua_upvalueindex(1))(L); }

bool ArgumentIsTask(lua_State* L, Task& task) {
  const auto& threads = task.instance().exposed_threads();
  return !threads.empty() && threads.contains(lua_tothread(L, 1));
}

int Resume(lua_State* L, Task& task) {
  if (ArgumentIsTask(L, task)) {
    lua_pushboolean(L, false);
    lua_pushliteral(L, "cannot resume non-suspended coroutine");
    return 2;
  }
  luad_poll(L);  // Each of 200 nested calls may move a million values, with no instruction between.
  const bool began_unwinding = task.unwinding();
  const int results = CallStock(L);
  // A coroutine that dies does not unwind, and the script will get no chance to close this one.
  if (lua_State* thread = task.unwinding() && !began_unwinding ? lua_tothread(L, 1) : nullptr;
      thread != nullptr && lua_status(thread) > LUA_YIELD) {
    lua_closethread(thread, L);
    lua_settop(thread, 0);
  }
  task.AfterProtectedCall(L, began_unwinding);
  luad_poll(L);
  return results;
}

int Close(lua_State* L, Task& task) {
  if (ArgumentIsTask(L, task)) {
    return luaL_error(L, "cannot close a task's coroutine; cancel the task");
  }
  const bool began_unwinding = task.unwinding();
  const int results = CallStock(L);
  task.AfterProtectedCall(L, began_unwinding);
  return results;
}

int Yield(lua_State* L, Task& task) {
  if (L == task.thread()) return luaL_error(L, "attempt to yield from outside a coroutine");
  return lua_yield(L, lua_gettop(L));
}

int Running(lua_State* L, Task& task) {
  if (L == task.thread()) task.Expose();
  lua_pushthread(L);
  lua_pushboolean(L, L == task.thread());
  return 2;
}

int Status(lua_State* L, Task& task) {
  if (!ArgumentIsTask(L, task) || lua_tothread(L, 1) == L) return CallStock(L);
  lua_pushliteral(L, "normal");
  return 1;
}

int IsYieldable(lua_State* L, Task& task) {
  if (!(lua_isnone(L, 1) ? L == task.thread() : ArgumentIsTask(L, task))) return CallStock(L);
  lua_pushboolean(L, false);
  return 1;
}

// A host's finalizers may use coroutines too.
template <int (*kGuard)(lua_State*, Task&)>
int InTask(lua_State* L) {
  Instance* instance = Instance::Find(L);
  return instance != nullptr ? kGuard(L, instance->task()) : CallStock(L);
}

// What coroutine.wrap returns. Lua's own would carry a stop past its caller unnoticed.
int ResumeWrapped(lua_State* L) {
  lua_State* thread = lua_tothread(L, lua_upvalueindex(1));
  luad_poll(L);  // As in Resume. An error's message is also copied at each level.
  const int arguments = lua_gettop(L);
  if (!lua_checkstack(thread, arguments)) return luaL_error(L, "too many arguments to resume");
  lua_xmove(L, thread, arguments);
  Instance* instance = Instance::Find(L);
  const bool began_unwinding = instance != nullptr && instance->task().unwinding();

  int results = 0;
  const bool failed = lua_resume(thread, L, arguments, &results) > LUA_YIELD;
  if (failed) {
    if (lua_status(thread) > LUA_YIELD) lua_closethread(thread, L);
    results = 1;
  }
  if (!lua_checkstack(L, results)) {
    lua_pop(thread, results);
    return luaL_error(L, "too many results to resume");
  }
  lua_xmove(thread, L, results);
  if (instance != nullptr) instance->task().AfterProtectedCall(L, began_unwinding);
  luad_poll(L);
  if (!failed) return results;
  return lua_type(L, -1) == LUA_TSTRING ? RaiseHere(L) : lua_error(L);
}

int Wrap(lua_State* L) {
  luaL_checktype(L, 1, LUA_TFUNCTION);
  lua_State* thread = lua_newthread(L);
  lua_pushvalue(L, 1);
  lua_xmove(L, thread, 1);
  lua_pushcclosure(L, ResumeWrapped, 1);
  return 1;
}

constexpr luaL_Reg kGuards[] = {{"resume", InTask<Resume>},
                                {"close", InTask<Close>},
                                {"yield", InTask<Yield>},
                                {"running", InTask<Running>},
                                {"status", InTask<Status>},
                                {"isyieldable", InTask<IsYieldable>},
                                {"wrap", Wrap}};

}  // namespace

void GuardCoroutineLibrary(lua_State* L) {
  const int library = lua_gettop(L);
  for (const luaL_Reg& guard : kGuards) {
    lua_getfield(L, library, guard.name);
    // A host's debugger may have wrapped it already, and only Lua's own can be called directly.
    if (lua_iscfunction(L, -1) && lua_getupvalue(L, -1, 1) == nullptr) {
      lua_pushcclosure(L, guard.func, 1);
      lua_setfield(L, library, guard.name);
    }
    lua_settop(L, library);
  }
}

}  // namespace luad
