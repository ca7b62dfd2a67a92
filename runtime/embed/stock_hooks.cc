#include <algorithm>
#include <array>
#include <cstdlib>
#include <lua.hpp>
#include <memory>

#include "runtime/vm/instance.h"
#include "runtime/vm/recount.h"
#include "runtime/vm/ticks.h"

namespace luad {

TickScope::TickScope(luad_Control& /*control*/) {}
TickScope::~TickScope() = default;

// A host's VM has no memory limit to judge.
std::unique_ptr<Recount> Recount::Start(lua_State* /*scheduler*/, Heap& /*heap*/,
                                        Heap::Owner& /*from*/, Heap::Owner& /*to*/) {
  std::abort();
}

namespace stock {
namespace {

constexpr char kControlKey = 0;

luad_Control* FindControl(lua_State* L) {
  lua_rawgetp(L, LUA_REGISTRYINDEX, &kControlKey);
  void* control = lua_touserdata(L, -1);
  lua_pop(L, 1);
  return static_cast<luad_Control*>(control);
}

bool CatchesErrors(lua_CFunction function) {
  static const auto kCatchers = [] {
    const std::unique_ptr<lua_State, decltype(&lua_close)> state(luaL_newstate(), lua_close);
    luaopen_base(state.get());
    const auto find = [&state](const char* name) {
      lua_getglobal(state.get(), name);
      return lua_tocfunction(state.get(), -1);
    };
    return std::array{find("pcall"), find("xpcall"), find("load")};
  }();
  return std::ranges::find(kCatchers, function) != kCatchers.end();
}

// The host's pcall is Lua's own, so this hook raises again as it returns. The hook's count holds
// how many such calls began while the task was unwinding: those belong to <close> handlers.
void WatchCatchers(lua_State* L, lua_Debug* event) {
  lua_getinfo(L, "f", event);
  const bool catches = CatchesErrors(lua_tocfunction(L, -1));
  lua_pop(L, 1);
  if (!catches || Instance::Find(L) == nullptr) return;
  const int open = lua_gethookcount(L) + (event->event == LUA_HOOKRET ? -1 : 1);
  if (open < 0) return Task::Current(L).AfterProtectedCall(L, /*began_unwinding=*/false);
  lua_sethook(L, WatchCatchers, LUA_MASKCALL | LUA_MASKRET, open);
}

void RaiseIfForced(lua_State* L, lua_Debug* /*event*/) {
  Instance* instance = Instance::Find(L);
  if (instance != nullptr && instance->task().forced()) instance->task().RaiseStop(L);
  lua_sethook(L, nullptr, 0, 0);
}

}  // namespace

luad_Control* Control(lua_State* L) {
  luad_Control* control = FindControl(L);
  if (control == nullptr) luaL_error(L, "luad has been closed");
  return control;
}

void SetControl(lua_State* L, luad_Control* control) {
  lua_pushlightuserdata(L, control);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &kControlKey);
}

// A finalizer may run in the middle of a binding or of the scheduler. lua_gc refuses to work in
// one.
luad_Control* UsableControl(lua_State* L) {
  luad_Control* control = FindControl(L);
  const bool usable = control != nullptr && (control->closing || lua_gc(L, LUA_GCISRUNNING) >= 0);
  return usable ? control : nullptr;
}

void* UserdataWith(lua_State* L, int index, const void* metatable) {
  if (!lua_getmetatable(L, index)) return nullptr;
  const bool matches = lua_topointer(L, -1) == metatable;
  lua_pop(L, 1);
  return matches ? lua_touserdata(L, index) : nullptr;
}

void Raise(lua_State* L, const char* message) {
  Task& task = Task::Current(L);
  // The hook must not pass to another task with the coroutine.
  task.Expose();
  for (lua_State* thread : {L, task.thread()}) {
    if (task.forced()) {
      lua_sethook(thread, RaiseIfForced, LUA_MASKCOUNT, 1);
    } else {
      lua_sethook(thread, WatchCatchers, LUA_MASKCALL | LUA_MASKRET, 0);
    }
  }
  lua_pushstring(L, message);
  lua_error(L);
  std::abort();
}

}  // namespace stock
}  // namespace luad
