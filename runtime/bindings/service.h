// The module `service`.

#pragma once

#include <lua.hpp>

namespace luad {

void PushServiceModule(lua_State* L);

}  // namespace luad
