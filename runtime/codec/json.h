// Turns Lua values into JSON text and back.
//
// These functions run no metamethods and no Lua code, and keep nothing between calls. They poll, so
// they can be set aside, and they raise when the task is stopped or out of memory.

#pragma once

#include <lua.hpp>
#include <string_view>

#include "luad/limits.h"

namespace luad {

// Pushes the value at `index` as compact JSON with sorted keys. If JSON cannot hold it, pushes a
// message that names its path from `root` instead, and returns false.
bool EncodeJson(lua_State* L, int index, std::string_view root, const ValueLimits& limits);

// Pushes the value that the string at `index` holds. If it is not JSON, or Lua cannot hold it
// unchanged, pushes a message with the cause and its position instead, and returns false.
bool DecodeJson(lua_State* L, int index, const ValueLimits& limits);

}  // namespace luad
