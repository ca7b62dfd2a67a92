// Keeps a value that somebody else has made from taking a script past its memory limit. One byte in
// the packed form can be a whole table.

#pragma once

#include <cstddef>
#include <cstdint>
#include <lua.hpp>
#include <string_view>

namespace luad {

struct Room {
  size_t most_bytes = SIZE_MAX;  // That the value may take.
  size_t freed_bytes = 0;        // That the script holds now, and will not once it has the value.
  // The value is one of many that may each be held for long, so even a small one must fit, and a
  // refusal does no harm.
  bool crowded = false;
};

// Whether the running script can unpack `packed` and still work. It may collect garbage first, and
// can raise, so `packed` must outlive a raise.
bool HasRoomToUnpack(lua_State* L, std::string_view packed, Room room = {});

}  // namespace luad
