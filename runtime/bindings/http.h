// The module `http`.

#pragma once

#include <lua.hpp>

namespace luad {

// Pushes the module, whose functions all scripts of the VM share. Can raise.
void PushHttpModule(lua_State* L);

}  // namespace luad
