// The module `store`.

#pragma once

#include <lua.hpp>

namespace luad {

// Pushes the module, whose functions all scripts of the VM share. Can raise.
void PushStoreModule(lua_State* L);

}  // namespace luad
