// The module `script`.

#pragma once

#include <lua.hpp>

namespace luad {

// Without `id`, which differs for each script.
void PushScriptModule(lua_State* L);

}  // namespace luad
