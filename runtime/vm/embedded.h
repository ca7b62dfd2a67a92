// The runtime's own Lua files, which are built into the binary.

#pragma once

#include <cstdint>
#include <lua.hpp>

namespace luad {

enum class Embedded : uint8_t { kScheduler, kRequire, kTask, kRepl };

// Pushes the file as a function. It has no line numbers, which keeps it out of tracebacks, and no
// globals: what it needs comes through `...`. Can raise.
void PushEmbedded(lua_State* L, Embedded file);

}  // namespace luad
