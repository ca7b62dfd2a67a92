// The sandbox's own versions of standard functions. Each differs from Lua's only as its comment
// says.

#pragma once

#include <lua.hpp>

namespace luad {

// These do not catch the error that stops a task.
int ProtectedCall(lua_State* L);
int ProtectedCallWithHandler(lua_State* L);

// Takes text only, and gives it the script's globals.
int LoadChunk(lua_State* L);

// Refuses __gc, because a finalizer runs in anybody's slice and cannot be interrupted.
int SetMetatable(lua_State* L);

// Hides the marks of runtime/codec/shape.h.
int GetMetatable(lua_State* L);

// Counts the script's own memory, collects in slices, and leaves the VM's settings alone.
int CollectGarbage(lua_State* L);

// math.randomseed, whose upvalues are the generator's state and Lua's own function. Without a seed,
// that would take the time and an address, and give both to the script.
int SeedRandom(lua_State* L);

// os.clock: the script's own CPU time.
int CpuClock(lua_State* L);

// debug.traceback: the script's own frames.
int Traceback(lua_State* L);

}  // namespace luad
