// Finds the modules that a script requires.

#pragma once

#include <lua.hpp>

namespace luad {

// Takes a module's name, and returns its compiled chunk and its file, or nil and the reason. It
// looks among the modules that came with the script, and then in RuntimeOptions::lua_path.
int FindModule(lua_State* L);

}  // namespace luad
