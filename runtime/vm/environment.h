// What scripts find around them. A library links one of two versions: runtime/sandbox for the
// daemon, or runtime/embed for a host with its own Lua. All of these can raise.

#pragma once

#include <lua.hpp>

namespace luad {

// Prepares a VM that the runtime has made.
void OpenEnvironment(lua_State* L);

// Pushes the globals of the instance that is starting, and puts them in its anchors.
void PushNewEnvironment(lua_State* L);

// Pushes a value that a worker started from here should inherit, or nil.
void PushInheritance(lua_State* L);

// In that worker: pops a copy of the value, and applies it.
void Inherit(lua_State* L);

}  // namespace luad
