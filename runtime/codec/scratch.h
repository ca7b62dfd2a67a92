// A growing array that needs no destructor, so that Lua may raise past it.

#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <lua.hpp>
#include <string_view>
#include <type_traits>

#include "runtime/codec/polled.h"

namespace luad::codec {

// Starts on the C stack and moves to a userdata, which is charged to the running script. It takes
// one slot of the Lua stack, and is gone when that is popped. Growing can raise and be set aside.
template <typename T, size_t kInlineItems>
class Scratch {
  static_assert(std::is_trivial_v<T>);

 public:
  explicit Scratch(lua_State* L) : L_(L), slot_(lua_gettop(L) + 1) { lua_pushnil(L); }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  [[nodiscard]] size_t size() const { return end_ - begin_; }
  T* begin() { return begin_; }
  T* end() { return end_; }
  T& back() { return end_[-1]; }

  // Makes room for `count` more items, and returns end().
  T* Reserve(size_t count) {
    if (count > static_cast<size_t>(limit_ - end_)) [[unlikely]] {
      Grow(count);
    }
    return end_;
  }
  // Moves end() within the room that there is.
  void SetEnd(T* end) { end_ = end; }

  void Push(const T& item) {
    *Reserve(1) = item;
    ++end_;
  }
  void Pop() { --end_; }

  void Append(std::string_view bytes) { end_ = PolledCopy(L_, bytes, Reserve(bytes.size())); }
  [[nodiscard]] std::string_view bytes() const {
    return {reinterpret_cast<const char*>(begin_), size() * sizeof(T)};
  }

 private:
  [[gnu::noinline]] void Grow(size_t count) {
    const size_t used = size();
    // The margin spares a second move for the few bytes that follow one long string.
    const size_t capacity = std::max(2 * used, used + count + kInlineItems);
    void* memory = lua_newuserdatauv(L_, capacity * sizeof(T), 0);
    PolledCopy(L_, bytes(), static_cast<char*>(memory));
    lua_replace(L_, slot_);
    begin_ = static_cast<T*>(memory);
    end_ = begin_ + used;
    limit_ = begin_ + capacity;
  }

  lua_State* L_;
  int slot_;
  std::array<T, kInlineItems> inline_;
  T* begin_ = inline_.data();
  T* end_ = begin_;
  T* limit_ = begin_ + kInlineItems;
};

}  // namespace luad::codec
