// The functions of the `task` module that run child tasks, and return only when all have ended.

#pragma once

#include <lua.hpp>

namespace luad {

int TaskAll(lua_State* L);
int TaskRace(lua_State* L);
int TaskTimeout(lua_State* L);

}  // namespace luad
