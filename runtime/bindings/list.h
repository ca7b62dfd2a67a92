#pragma once

#include <lua.hpp>

namespace luad {

// The length of the list that is argument `index`, whose items must be of `type` unless that is
// LUA_TNONE. Holes and other keys raise, since they would otherwise be passed over in silence.
inline lua_Integer CheckList(lua_State* L, int index, int type) {
  luaL_checktype(L, index, LUA_TTABLE);
  lua_Integer size = 0;
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1), ++size) luad_poll(L);
  for (lua_Integer i = 1; i <= size; ++i, lua_pop(L, 1)) {
    luad_poll(L);
    const int found = lua_rawgeti(L, index, i);
    if (type == LUA_TNONE ? found != LUA_TNIL : found == type) continue;
    const char* items = type == LUA_TNONE ? "value" : lua_typename(L, type);
    luaL_argerror(L, index,
                  lua_pushfstring(L, "a list of %ss expected, but item %I is %s", items, i,
                                  lua_typename(L, found)));
  }
  return size;
}

}  // namespace luad
