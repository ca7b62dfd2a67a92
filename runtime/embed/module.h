// The table that `require "luad"` gives.

#pragma once

#include <lua.hpp>

namespace luad {

// Pushes the module if this state has one.
bool PushModule(lua_State* L);

// Makes it, on a state whose VM is set. Can raise.
void OpenModule(lua_State* L);

}  // namespace luad
