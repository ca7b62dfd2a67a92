// The `task` module.

#pragma once

#include <lua.hpp>

namespace luad {

// Pushes the module. Call it once for a VM, before the other modules are used.
void PushTaskModule(lua_State* L);

// task.yield.
int YieldTask(lua_State* L);

// task.spawn, on the function or coroutine below `arguments` values. Replaces them with the handle.
void SpawnTask(lua_State* L, int arguments);

}  // namespace luad
