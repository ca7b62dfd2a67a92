// The module, and the environment outside the daemon: a worker is a whole Lua with the module
// loaded.

#include "runtime/embed/module.h"

#include <array>

#include "runtime/bindings/channel.h"
#include "runtime/bindings/coroutine.h"
#include "runtime/bindings/json.h"
#include "runtime/bindings/task.h"
#include "runtime/bindings/thread.h"
#include "runtime/bindings/userdata.h"
#include "runtime/codec/shape.h"
#include "runtime/vm/context.h"
#include "runtime/vm/environment.h"
#include "runtime/vm/instance.h"

namespace luad {
namespace {

constexpr char kModuleKey = 0;
constexpr std::array kInheritedPaths = {"path", "cpath"};

struct Part {
  const char* name;
  void (*push)(lua_State* L);
};

constexpr std::array kParts = {
    Part{"task", PushTaskModule},
    Part{"channel", PushChannelModule},
    Part{"thread", PushThreadModule},
    Part{"json", [](lua_State* L) { PushJsonModule(L, Vm::Of(L).context().options.limits.value); }},
};

// Pushes package.loaded[name], and tells whether that is a table.
bool PushLoaded(lua_State* L, const char* name) {
  luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
  lua_getfield(L, -1, name);
  lua_remove(L, -2);
  return lua_istable(L, -1);
}

// Copies the paths that are strings from the table at `from` to the one at `to`.
void CopyPaths(lua_State* L, int from, int to) {
  for (const char* name : kInheritedPaths) {
    lua_getfield(L, from, name) == LUA_TSTRING ? lua_setfield(L, to, name) : lua_pop(L, 1);
  }
}

}  // namespace

bool PushModule(lua_State* L) {
  if (lua_rawgetp(L, LUA_REGISTRYINDEX, &kModuleKey) == LUA_TTABLE) return true;
  lua_pop(L, 1);
  return false;
}

void OpenModule(lua_State* L) {
  OpenShapes(L);
  DefineResources(L);
  if (PushLoaded(L, "coroutine")) GuardCoroutineLibrary(L);
  lua_pop(L, 1);

  luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
  lua_newtable(L);
  for (const Part& part : kParts) {
    part.push(L);
    lua_setfield(L, -2, part.name);
  }
  lua_pushvalue(L, -1);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &kModuleKey);
  lua_setfield(L, -2, "luad");
  lua_pop(L, 1);
}

void OpenEnvironment(lua_State* L) {
  luaL_openlibs(L);
  OpenModule(L);
  // A worker's source has no upvalues, and with these it runs here as it does in the daemon.
  PushModule(L);
  for (const Part& part : kParts) {
    lua_getfield(L, -1, part.name);
    lua_setglobal(L, part.name);
  }
  lua_pop(L, 1);
}

void PushNewEnvironment(lua_State* L, int /*chunk*/) {
  lua_pushglobaltable(L);
  lua_pushvalue(L, -1);
  Instance::Current(L).anchors().Set(L, Anchors::kGlobals);
}

void PushInheritance(lua_State* L) {
  lua_newtable(L);
  const int paths = lua_gettop(L);
  if (PushLoaded(L, "package")) CopyPaths(L, paths + 1, paths);
  lua_settop(L, paths);
}

void Inherit(lua_State* L) {
  const int paths = lua_gettop(L);
  PushLoaded(L, "package");
  CopyPaths(L, paths, paths + 1);
  lua_settop(L, paths - 1);
}

}  // namespace luad
