// Describes where a coroutine is, in terms of the script's own frames.
//
// Nothing here pushes a value or raises, so it works on any coroutine, also a parked one.

#pragma once

#include <lua.hpp>
#include <string>

namespace luad {

// Appends the innermost frames from `level` on, one a line, with no newline at the end.
void AppendTraceback(lua_State* thread, int level, std::string& out);

// The frames of a task's own coroutine, after those of `inner` if that is another one. It may be
// null.
std::string TaskTraceback(lua_State* inner, lua_State* own);

// " at file:line" for the innermost frame, or nothing.
std::string DescribePlace(lua_State* thread);

}  // namespace luad
