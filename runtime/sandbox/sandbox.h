// Everything that a script can reach.

#pragma once

#include <lua.hpp>

namespace luad {

// Builds the VM's one template of a script's globals. Can raise.
void OpenSandbox(lua_State* L);

// Pushes the running script's globals: its own copy of the template and of every table in it. Call
// it once, before any of the script's code. Can raise.
void PushNewEnvironment(lua_State* L);

}  // namespace luad
