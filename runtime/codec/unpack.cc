#include "runtime/codec/key_census.h"
#include "runtime/codec/pack.h"
#include "runtime/codec/packed_reader.h"
#include "runtime/codec/shape.h"

namespace luad::codec {
namespace {

// A table, a key, and what marking the table or pushing a channel needs.
constexpr int kSlotsPerLevel = 8;

class Unpacker {
 public:
  Unpacker(lua_State* L, const Value& value, const ChannelCodec* channels)
      : L_(L), reader_(value.packed), value_(value), channels_(channels) {}

  // Returns the type of what it pushed.
  [[gnu::always_inline]] Token::Type Push() {
    using enum Token::Type;
    const Token token = reader_.Next();
    switch (token.type) {
      case kNull:
        lua_pushlightuserdata(L_, nullptr);
        break;
      case kBoolean:
        lua_pushboolean(L_, static_cast<int>(token.value));
        break;
      case kInteger:
        lua_pushinteger(L_, token.value);
        break;
      case kFloat:
        lua_pushnumber(L_, token.number());
        break;
      case kText:
      case kBytes:
        lua_pushlstring(L_, token.data, token.value);
        break;
      case kArray:
        PushArray(static_cast<int>(token.value));
        break;
      case kMap:
        PushMap(static_cast<int>(token.value));
        break;
      case kChannel:
        PushChannel(token.value);
        break;
      default:
        RaiseMalformed();
    }
    return token.type;
  }

  int PushList() {
    const Token list = reader_.Next();
    if (list.type != Token::Type::kArray) RaiseMalformed();
    const auto count = static_cast<int>(list.value);
    luaL_checkstack(L_, count + kSlotsPerLevel, "too many values");
    for (int i = 0; i < count; ++i) {
      if (Push() == Token::Type::kNull) {
        lua_pop(L_, 1);
        lua_pushnil(L_);
      }
      luad_poll(L_);
    }
    return count;
  }

 private:
  [[gnu::noinline]] void PushArray(int size) {
    luaL_checkstack(L_, kSlotsPerLevel, nullptr);
    lua_createtable(L_, size, 0);
    for (int position = 1; position <= size; ++position) {
      Push();
      lua_rawseti(L_, -2, position);
      luad_poll(L_);
    }
    SetShape(L_, -1, Shape::kArrayIfEmpty);
  }

  [[gnu::noinline]] void PushMap(int size) {
    luaL_checkstack(L_, kSlotsPerLevel, nullptr);
    lua_createtable(L_, 0, size);
    KeyCensus positions;
    for (int i = 0; i < size; ++i) {
      const Token::Type key_type = Push();
      if (key_type == Token::Type::kInteger || key_type == Token::Type::kFloat) {
        // Gives 0 for a float that does not become an integer as a key.
        if (const lua_Integer key = lua_tointeger(L_, -1); key > 0) positions.Add(key);
      }
      Push();
      lua_rawset(L_, -3);
      luad_poll(L_);
    }
    if (positions.count == size && positions.MakesArray()) SetShape(L_, -1, Shape::kObject);
  }

  void PushChannel(size_t index) {
    if (channels_ == nullptr || index >= value_.channels.size()) {
      luaL_error(L_, "a channel cannot be received here");
    } else {
      channels_->push(L_, value_.channels[index]);
    }
  }

  void RaiseMalformed() { luaL_error(L_, "a packed value is malformed"); }

  lua_State* L_;
  PackedReader reader_;
  const Value& value_;
  const ChannelCodec* channels_;
};

}  // namespace
}  // namespace luad::codec

namespace luad {

void Unpack(lua_State* L, const Value& value, const ChannelCodec* channels) {
  codec::Unpacker(L, value, channels).Push();
}

int UnpackList(lua_State* L, const Value& list, const ChannelCodec* channels) {
  return codec::Unpacker(L, list, channels).PushList();
}

}  // namespace luad
