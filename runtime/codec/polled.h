// Work on bytes that may be too many for one step. All of it can raise and be set aside.

#pragma once

#include <algorithm>
#include <cstring>
#include <lua.hpp>
#include <string_view>

#include "luad/limits.h"
#include "runtime/codec/text.h"

namespace luad::codec {

// How many bytes are handled between two polls.
inline constexpr size_t kPollBytes = 64 * kKiB;

// Calls `use` with each piece of `bytes` in turn.
template <typename Use>
void ForEachPiece(lua_State* L, std::string_view bytes, Use use) {
  while (bytes.size() > kPollBytes) [[unlikely]] {
      use(bytes.substr(0, kPollBytes));
      bytes.remove_prefix(kPollBytes);
      luad_poll(L);
    }
  use(bytes);
}

[[gnu::noinline]] inline void CopyPieces(lua_State* L, std::string_view bytes, char* out) {
  ForEachPiece(L, bytes, [&out](std::string_view piece) { out += piece.copy(out, piece.size()); });
}

// Copies `bytes` to `out`, and returns the end of the copy.
inline char* PolledCopy(lua_State* L, std::string_view bytes, char* out) {
  if (bytes.size() > kPollBytes) [[unlikely]] {
    CopyPieces(L, bytes, out);
  } else {
    std::memcpy(out, bytes.data(), bytes.size());
  }
  return out + bytes.size();
}

// What `Prefix`, one of the scans in text.h, gives for the whole of `text`.
template <size_t (*Prefix)(std::string_view)>
[[gnu::always_inline]] inline size_t PolledPrefix(lua_State* L, std::string_view text) {
  for (size_t size = 0;;) {
    const size_t more = Prefix({text.data() + size, std::min(text.size() - size, kPollBytes)});
    size += more;
    // A piece may end up to three bytes into a character.
    if (more + 3 < kPollBytes) return size;
    luad_poll(L);
  }
}

inline bool IsUtf8(lua_State* L, std::string_view text) {
  if (text.size() <= kPollBytes && AsciiPrefix(text) == text.size()) return true;
  return PolledPrefix<ValidUtf8Bytes>(L, text) == text.size();
}

// The string at `index`.
inline std::string_view StringAt(lua_State* L, int index) {
  size_t size = 0;
  const char* data = lua_tolstring(L, index, &size);
  return {data, size};
}

}  // namespace luad::codec
