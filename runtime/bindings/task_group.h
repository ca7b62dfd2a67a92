// The functions of the `task` module that run child tasks, and return only when all have ended.

#pragma once

#include <lua.hpp>

namespace luad {

int TaskAll(lua_State* L);
int TaskRace(lua_State* L);
int TaskTimeout(lua_State* L);

// The two sides of thread.fork. The stack holds the caller's function, and a function that awaits
// the worker with its one argument. `start_worker` is called once both are tasks. Gives the results
// of the first, or raises its error; neither's end cancels the other.
int RunFork(lua_State* L, void (*start_worker)(lua_State* L, int argument));

}  // namespace luad
