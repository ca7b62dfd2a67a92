// What a script tells its client: `print`, `io.write`, the module `log`, values and progress.

#pragma once

#include <lua.hpp>

namespace luad {

int Print(lua_State* L);
int Warn(lua_State* L);
int Emit(lua_State* L);
int Progress(lua_State* L);

void PushIoModule(lua_State* L);
void PushLogModule(lua_State* L);

}  // namespace luad
