// A script's main task.

#pragma once

#include <lua.hpp>

namespace luad {

// Builds the script's globals, compiles its source, calls it and packs its results. All of that is
// the script's own work: time-sliced, and counted against its limits.
int ScriptMain(lua_State* L);

}  // namespace luad
