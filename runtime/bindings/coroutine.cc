#include "runtime/bindings/coroutine.h"

#include "runtime/vm/failure.h"
#include "runtime/vm/instance.h"

namespace luad {
namespace {

// Lua's own function, which is the wrapper's upvalue, on the wrapper's stack.
int CallStock(lua_State* L) { return lua_tocfunction(L, lua_upvalueindex(1))(L); }

bool ArgumentIsTask(lua_State* L) {
  const auto& threads = Instance::Current(L).exposed_threads();
  return !threads.empty() && threads.contains(lua_tothread(L, 1));
}

int Resume(lua_State* L) {
  if (ArgumentIsTask(L)) {
    lua_pushboolean(L, false);
    lua_pushliteral(L, "cannot resume non-suspended coroutine");
    return 2;
  }
  Task& task = Task::Current(L);
  const bool began_unwinding = task.unwinding();
  const int results = CallStock(L);
  // A coroutine that dies does not unwind, and the script will get no chance to close this one.
  if (lua_State* thread = lua_tothread(L, 1);
      task.unwinding() && !began_unwinding && lua_status(thread) > LUA_YIELD) {
    lua_closethread(thread, L);
    lua_settop(thread, 0);
  }
  task.AfterProtectedCall(L, began_unwinding);
  return results;
}

int Close(lua_State* L) {
  if (ArgumentIsTask(L)) return luaL_error(L, "cannot close a task's coroutine; cancel the task");
  Task& task = Task::Current(L);
  const bool began_unwinding = task.unwinding();
  const int results = CallStock(L);
  task.AfterProtectedCall(L, began_unwinding);
  return results;
}

int Yield(lua_State* L) {
  if (L == Task::Current(L).thread()) {
    return luaL_error(L, "attempt to yield from outside a coroutine");
  }
  return CallStock(L);
}

int Running(lua_State* L) {
  Task& task = Task::Current(L);
  if (L == task.thread()) task.Expose();
  lua_pushthread(L);
  lua_pushboolean(L, L == task.thread());
  return 2;
}

int Status(lua_State* L) {
  if (!ArgumentIsTask(L) || lua_tothread(L, 1) == L) return CallStock(L);
  lua_pushliteral(L, "normal");
  return 1;
}

int IsYieldable(lua_State* L) {
  if (!(lua_isnone(L, 1) ? L == Task::Current(L).thread() : ArgumentIsTask(L))) return CallStock(L);
  lua_pushboolean(L, false);
  return 1;
}

// A host's finalizers may use coroutines too.
template <lua_CFunction kGuard>
int InTask(lua_State* L) {
  return luad_intask(L) ? kGuard(L) : CallStock(L);
}

// What coroutine.wrap returns. Lua's own would carry a stop past its caller unnoticed.
int ResumeWrapped(lua_State* L) {
  lua_State* thread = lua_tothread(L, lua_upvalueindex(2));
  lua_pushvalue(L, lua_upvalueindex(2));
  lua_insert(L, 1);
  const int results = InTask<Resume>(L);
  if (lua_toboolean(L, -results)) return results - 1;
  if (lua_status(thread) > LUA_YIELD) {
    lua_closethread(thread, L);
    lua_xmove(thread, L, 1);
  }
  return lua_type(L, -1) == LUA_TSTRING ? RaiseHere(L) : lua_error(L);
}

// Its upvalue is Lua's `resume`.
int Wrap(lua_State* L) {
  luaL_checktype(L, 1, LUA_TFUNCTION);
  lua_pushvalue(L, lua_upvalueindex(1));
  lua_State* thread = lua_newthread(L);
  lua_pushvalue(L, 1);
  lua_xmove(L, thread, 1);
  lua_pushcclosure(L, ResumeWrapped, 2);
  return 1;
}

struct Guard {
  const char* name;
  lua_CFunction function;
  const char* stock = name;  // The function of Lua's that it builds on.
};

// `wrap` is first, while `resume` is still Lua's.
constexpr Guard kGuards[] = {{"wrap", Wrap, "resume"},
                             {"resume", InTask<Resume>},
                             {"close", InTask<Close>},
                             {"yield", InTask<Yield>},
                             {"running", InTask<Running>},
                             {"status", InTask<Status>},
                             {"isyieldable", InTask<IsYieldable>}};

}  // namespace

void GuardCoroutineLibrary(lua_State* L) {
  const int library = lua_gettop(L);
  for (const Guard& guard : kGuards) {
    lua_getfield(L, -1, guard.stock);
    // A host's debugger may have wrapped it already, and only Lua's own can be called directly.
    if (!lua_iscfunction(L, -1) || lua_getupvalue(L, -1, 1) != nullptr) {
      lua_settop(L, library);
      continue;
    }
    lua_pushcclosure(L, guard.function, 1);
    lua_setfield(L, -2, guard.name);
  }
}

}  // namespace luad
