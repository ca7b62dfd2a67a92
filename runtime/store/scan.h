#pragma once

#include <lua.hpp>

namespace luad {

// store.scan([prefix])
int StoreScan(lua_State* L);

}  // namespace luad
