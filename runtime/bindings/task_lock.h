// task.lock: keeps other tasks out of a stretch of code that waits.

#pragma once

#include <lua.hpp>

namespace luad {

// Pushes the table of a lock's methods. Call it once for a VM.
void DefineLock(lua_State* L);

int NewLock(lua_State* L);

// Returns whether the calling task holds the lock that is its argument.
int HoldsLock(lua_State* L);

}  // namespace luad
