#pragma once

#include <lua.hpp>

namespace luad {

// store.update(key, f [, ttl])
int StoreUpdate(lua_State* L);

}  // namespace luad
