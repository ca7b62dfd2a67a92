// A script's main task.

#pragma once

#include <lua.hpp>

#include "luad/script.h"

namespace luad {

// Builds the script's globals, compiles its source, calls it and packs its results. All of that is
// the script's own work: time-sliced, and counted against its limits.
int ScriptMain(lua_State* L);

// Its parts, for other kinds of script. Each is to be used as `return Part(...)`.

// Goes on in `then`, with the globals in the first slot and the chunk's results above them.
int RunMainChunk(lua_State* L, lua_KFunction then);
// Makes the values above the first slot the script's results.
int KeepScriptResults(lua_State* L, int status, lua_KContext context);
// Fails the script with the message at the top of the stack.
int FailWith(lua_State* L, ErrorKind kind);

}  // namespace luad
