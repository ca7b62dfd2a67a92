// What a script tells its client: `print`, `io.write`, and the `log` and `script` modules.

#pragma once

#include <lua.hpp>

namespace luad {

int Print(lua_State* L);
int Warn(lua_State* L);

void PushIoModule(lua_State* L);
void PushLogModule(lua_State* L);
// Without `id`, which differs for each script.
void PushScriptModule(lua_State* L);

}  // namespace luad
