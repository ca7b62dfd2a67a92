// Compiles text, a piece at a time, so that a long source is time-sliced like any other work.

#pragma once

#include <lua.hpp>
#include <string_view>

namespace luad {

// Each pushes a function whose _ENV is the script's globals and returns true, or pushes a message
// and returns false. Bytecode is refused. They raise if the task has to stop.

// `text` must outlive the call.
bool LoadText(lua_State* L, std::string_view text, const char* chunk_name);

// For bytecode that the runtime has dumped itself, and no script has touched.
bool LoadOwnBytecode(lua_State* L, std::string_view bytecode);

// The text comes from the function at `index`, as for `load`.
bool LoadFromReader(lua_State* L, int index, const char* chunk_name);

// The bytes of a file as people save it: there may be a byte-order mark and a #! line.
bool LoadFile(lua_State* L, std::string_view bytes, const char* file);

}  // namespace luad
