// What scripts find around them. A library links one of two versions: runtime/sandbox for the
// daemon, or runtime/embed for a host with its own Lua. All of these can raise.

#pragma once

#include <lua.hpp>

namespace luad {

// Prepares a VM that the runtime has made.
void OpenEnvironment(lua_State* L);

// Pushes the globals of the instance that is starting, and puts them in its anchors. If it will run
// only the function at the absolute index `chunk`, they may lack what that cannot reach.
void PushNewEnvironment(lua_State* L, int chunk = 0);

// Gives new globals to the instance's main chunk, at the top of the stack, and puts them below it.
inline void InsertEnvironment(lua_State* L) {
  const int chunk = lua_gettop(L);
  PushNewEnvironment(L, chunk);
  lua_pushvalue(L, -1);
  if (lua_setupvalue(L, chunk, 1) == nullptr) lua_pop(L, 1);
  lua_insert(L, chunk);
}

// Pushes a value that a worker started from here should inherit, or nil.
void PushInheritance(lua_State* L);

// In that worker: pops a copy of the value, and applies it.
void Inherit(lua_State* L);

}  // namespace luad
