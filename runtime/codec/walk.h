// The one walk of a Lua value, for every format that is written.

#pragma once

#include <algorithm>
#include <cstdint>
#include <lua.hpp>
#include <string_view>

#include "luad/limits.h"
#include "runtime/codec/fault.h"
#include "runtime/codec/key_census.h"
#include "runtime/codec/polled.h"
#include "runtime/codec/scratch.h"
#include "runtime/codec/shape.h"

namespace luad::codec {

// The free slots that a walk needs on the Lua stack before it starts and at each level.
inline constexpr int kWalkStackSlots = 10;

// What a walk shares with its format. It takes a slot of the Lua stack, as any Scratch does.
struct Output {
  Output(lua_State* state, const ValueLimits& value_limits)
      : L(state), limits{std::min(value_limits.bytes, kGiB), value_limits.depth}, bytes(state) {}

  // Fails unless `more` bytes would be within the limit.
  bool Fits(size_t more) {
    return bytes.size() + more <= limits.bytes || fault.FailTooLarge(limits);
  }

  // Pushes the fault's message.
  void PushFault(std::string_view root) {
    const std::string_view message = fault.Message(root);
    lua_pushlstring(L, message.data(), message.size());
  }

  lua_State* L;
  ValueLimits limits;  // Capped, so that 32 bits hold any size or offset.
  Scratch<char, 4 * kKiB> bytes;
  Fault fault;
};

// A Format writes to an Output. Those of its calls that give a bool set the fault on false.
//
//   kVerb                            As in "a function cannot be sent".
//   Null()  Boolean(b)  Integer(i)   Cannot fail.
//   Float(d)  String(s)
//   TryUserdata(index)               False, with no fault, if it is of no kind that can cross.
//   BeginArray(size)  BeforeItem(position)  EndArray()
//   map = BeginMap()  MapKey(key)  EndMap(map, size)
//
// A map's size comes last because the collector may empty a weak table during the walk.
template <typename Format>
class Walk {
 public:
  Walk(Output& out, Format& format) : L_(out.L), out_(out), format_(format) {}

  // Writes the value at `index`, which is absolute. After false, the stack may have grown.
  bool Write(int index) { return Value(index, lua_type(L_, index), nullptr) && out_.Fits(0); }

 private:
  // A table that is being written.
  struct Level {
    const void* table;
    const Level* outer;
    int depth;
  };

  [[gnu::always_inline]] bool Value(int index, int type, const Level* outer) {
    switch (type) {
      case LUA_TNUMBER:
        if (!lua_isinteger(L_, index)) return format_.Float(lua_tonumber(L_, index));
        format_.Integer(lua_tointeger(L_, index));
        return true;
      case LUA_TSTRING:
        return format_.String(StringAt(L_, index));
      case LUA_TTABLE:
        return Table(index, outer);
      default:
        return RareValue(index, type);
    }
  }

  bool RareValue(int index, int type) {
    if (type == LUA_TBOOLEAN) {
      format_.Boolean(lua_toboolean(L_, index) != 0);
    } else if (type == LUA_TNIL || IsNull(index)) {
      format_.Null();
    } else if (type != LUA_TUSERDATA || !format_.TryUserdata(index)) {
      return FailKind(index, "");
    }
    return true;
  }

  bool Table(int index, const Level* outer) {
    const Level level{lua_topointer(L_, index), outer, outer == nullptr ? 1 : outer->depth + 1};
    for (const Level* other = outer; other != nullptr; other = other->outer) {
      if (other->table != level.table) continue;
      return out_.fault.Fail({"a table that contains itself (a cycle) cannot be ", Format::kVerb});
    }
    if (level.depth > out_.limits.depth) return out_.fault.FailTooDeep(out_.limits);
    luaL_checkstack(L_, kWalkStackSlots, nullptr);

    const Shape shape = GetShape(L_, index);
    if (shape == Shape::kObject) return Map(index, level);
    KeyCensus keys;
    if (!CountPositions(index, keys)) {
      if (shape == Shape::kArray) return FailArrayKey();
      lua_pop(L_, 1);
      return Map(index, level);
    }
    const bool is_array = shape == Shape::kArray || keys.MakesArray() ||
                          (shape == Shape::kArrayIfEmpty && keys.count == 0);
    return is_array ? Array(index, keys.highest, level) : Map(index, level);
  }

  // Stops with false at the first key that is not a positive integer, and leaves it on the stack.
  bool CountPositions(int index, KeyCensus& keys) {
    lua_pushnil(L_);
    while (lua_next(L_, index) != 0) {
      lua_pop(L_, 1);
      const lua_Integer key = lua_isinteger(L_, -1) ? lua_tointeger(L_, -1) : 0;
      if (key <= 0) return false;
      keys.Add(key);
      luad_poll(L_);
    }
    return true;
  }

  bool Array(int index, lua_Integer size, const Level& level) {
    if (!out_.Fits(size)) return false;
    format_.BeginArray(size);
    const int item = lua_gettop(L_) + 1;
    for (lua_Integer position = 1; position <= size; ++position) {
      format_.BeforeItem(position);
      if (!Value(item, lua_rawgeti(L_, index, position), &level)) {
        return out_.fault.Under(static_cast<int64_t>(position));
      }
      if (!FinishItem()) return false;
    }
    format_.EndArray();
    return true;
  }

  bool Map(int index, const Level& level) {
    const auto map = format_.BeginMap();
    const int key_index = lua_gettop(L_) + 1;
    size_t size = 0;
    for (lua_pushnil(L_); lua_next(L_, index) != 0; ++size) {
      Key key;
      if (!ReadKey(key_index, key) || !format_.MapKey(key)) return false;
      if (!Value(key_index + 1, lua_type(L_, key_index + 1), &level)) return out_.fault.Under(key);
      if (!FinishItem()) return false;
    }
    return format_.EndMap(map, size);
  }

  bool FinishItem() {
    lua_pop(L_, 1);
    luad_poll(L_);
    return out_.Fits(0);
  }

  [[gnu::always_inline]] bool ReadKey(int index, Key& key) {
    switch (lua_type(L_, index)) {
      case LUA_TSTRING:
        key = StringAt(L_, index);
        return true;
      case LUA_TNUMBER:
        key = lua_isinteger(L_, index) ? Key(static_cast<int64_t>(lua_tointeger(L_, index)))
                                       : Key(lua_tonumber(L_, index));
        return true;
      case LUA_TBOOLEAN:
        key = lua_toboolean(L_, index) != 0;
        return true;
      default:
        return FailKind(index, " as a key");
    }
  }

  // Blames the key on top of the stack.
  [[gnu::noinline]] bool FailArrayKey() {
    Key key;
    if (!ReadKey(-1, key)) return false;
    return out_.fault.Fail({"a json.array cannot have the key ", DescribeKey(key).view()});
  }

  bool IsNull(int index) {
    return lua_islightuserdata(L_, index) && lua_touserdata(L_, index) == nullptr;
  }

  [[gnu::noinline]] bool FailKind(int index, std::string_view use) {
    if (IsNull(index)) return out_.fault.Fail({"json.null cannot be ", Format::kVerb, use});
    std::string_view kind = lua_isthread(L_, index) ? "coroutine" : luaL_typename(L_, index);
    if (lua_isuserdata(L_, index) && luaL_getmetafield(L_, index, "__name") == LUA_TSTRING) {
      kind = StringAt(L_, -1);
    }
    return out_.fault.Fail({"a ", kind, " cannot be ", Format::kVerb, use});
  }

  lua_State* L_;
  Output& out_;
  Format& format_;
};

}  // namespace luad::codec
