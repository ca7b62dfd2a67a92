// The `thread` module.

#pragma once

#include <lua.hpp>

namespace luad {

class Crew;

// Pushes the module. Call it once for a VM.
void PushThreadModule(lua_State* L);

// For when RunningScript::workers has no room.
int RaiseTooManyWorkers(lua_State* L);

// For Host::ForkPinned, whose stack holds the caller's function, AwaitCrew, and a crew that has its
// input and no worker yet.

Crew& CrewAt(lua_State* L, int index);

// Waits for the crew that is its argument, and gives what that was for.
int AwaitCrew(lua_State* L);

}  // namespace luad
