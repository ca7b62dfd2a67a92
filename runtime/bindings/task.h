// The `task` module.

#pragma once

#include <lua.hpp>

namespace luad {

// Pushes the module. Call it once for a VM.
void PushTaskModule(lua_State* L);

}  // namespace luad
