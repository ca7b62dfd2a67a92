// The `channel` module.

#pragma once

#include <lua.hpp>

#include "runtime/codec/pack.h"

namespace luad {

// Pushes the module. Call it once for a VM.
void PushChannelModule(lua_State* L);

// Lets a value that stays inside its script carry channels.
extern const ChannelCodec kChannelCodec;

}  // namespace luad
