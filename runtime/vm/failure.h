// Turns a Lua error into a Failure that can leave the VM.

#pragma once

#include <lua.hpp>
#include <string>
#include <string_view>

#include "common/utf8.h"
#include "luad/script.h"

namespace luad {

class Task;

// The string at `index`, which lasts while that stays on the stack.
inline std::string_view ToStringView(lua_State* L, int index) {
  size_t size = 0;
  const char* bytes = lua_tolstring(L, index, &size);
  return {bytes, size};
}

// The same for an argument. It raises for a number too: as keys, 1 and 1.0 would be two.
inline std::string_view CheckString(lua_State* L, int index) {
  luaL_checktype(L, index, LUA_TSTRING);
  return ToStringView(L, index);
}

// The most text that one message, log line or piece of output holds.
inline constexpr size_t kMaxTextBytes = 64 * kKiB;

// `text` if it fits in kMaxTextBytes, and otherwise its start with a note of the cut.
std::string Shortened(std::string_view text);

// Raises the message at the top of the stack, with the place of the binding's caller before it.
int RaiseHere(lua_State* L);

// "the main task", "task 3", "task 3 of worker 1".
std::string TaskName(const Task& task);

// For whatever has passed a limit: `who` is "the script" or "the call".
Failure CpuFailure(std::string_view who, Duration limit);
Failure TimeoutFailure(std::string_view who, Duration limit);

// Adds a line to the end of the traceback.
void AddFrame(Failure& failure, std::string_view frame);

// About how much memory a failure takes, with what keeps track of it.
size_t Footprint(const Failure& failure);

// A log entry: `heading`, the message, and the traceback below them.
std::string Report(std::string_view heading, const Failure& failure);

// Pushes a copy of what was passed to `error`, or else the message. It takes the value out of
// `failure`, which must outlive a raise.
void PushError(lua_State* L, Failure& failure);

// The error at `index` as a runtime failure. It may run the error's __tostring, and can raise.
Failure DescribeError(lua_State* L, int index, std::string_view traceback);

}  // namespace luad
