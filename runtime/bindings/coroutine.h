// Keeps a script's own coroutines and the scheduler's apart.

#pragma once

#include <lua.hpp>

namespace luad {

// Wraps the functions of the `coroutine` library at the top of the stack. To the script, a task's
// coroutine then looks like Lua's main one: it cannot be resumed, closed or yielded from.
void GuardCoroutineLibrary(lua_State* L);

}  // namespace luad
