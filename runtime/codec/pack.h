// Copies Lua values to and from the packed form.
//
// These functions run no metamethods and no Lua code. They poll (see runtime/patch/hooks.h), so
// they can be set aside, and they raise when the task is stopped or out of memory. A Value passed
// to them must therefore be owned by something that outlives a raise, never by a C++ local.

#pragma once

#include <lua.hpp>
#include <memory>
#include <string_view>

#include "luad/limits.h"
#include "runtime/core/value.h"

namespace luad {

// How channels cross. Where none is given, a channel cannot be sent.
struct ChannelCodec {
  // The channel at `index`, or null if it is another kind of userdata.
  const std::shared_ptr<Channel>* (*to)(lua_State* L, int index);
  void (*push)(lua_State* L, const std::shared_ptr<Channel>& channel);
};

// Replaces `out` with the value at `index`. If that cannot cross, pushes a message that names its
// path from `root` ("value.items[3]: a function cannot be sent") and returns false.
bool Pack(lua_State* L, int index, std::string_view root, const ValueLimits& limits, Value& out,
          const ChannelCodec* channels = nullptr);

// The same for the values from `first` to the top of the stack, as one array. Their paths start
// with `noun` and a position: "result 1.items[3]".
bool PackList(lua_State* L, int first, std::string_view noun, const ValueLimits& limits, Value& out,
              const ChannelCodec* channels = nullptr);

// Pushes a value that came from Pack or passed ValidatePacked. Null arrives as json.null.
void Unpack(lua_State* L, const Value& value, const ChannelCodec* channels = nullptr);

// Pushes each item of an array that came from PackList or passed ValidatePackedList, and returns
// how many. An item that is null arrives as nil.
int UnpackList(lua_State* L, const Value& list, const ChannelCodec* channels = nullptr);

}  // namespace luad
