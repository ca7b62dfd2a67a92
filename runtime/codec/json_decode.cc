// RapidJSON rather than simdjson, whose first pass over a text cannot be interrupted and takes
// memory that Lua does not see. RapidJSON checks the grammar only: its own conversion of numbers
// rounds large integers, and its check of UTF-8 lets lone surrogates through.

#include <rapidjson/reader.h>

#include <algorithm>
#include <charconv>
#include <cstdint>

#include "runtime/codec/fault.h"
#include "runtime/codec/json.h"
#include "runtime/codec/json_input.h"
#include "runtime/codec/shape.h"

namespace luad::codec {
namespace {

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
constexpr std::string_view kHalfSurrogate = "half of a surrogate pair";
constexpr std::string_view kFloatOutOfRange = "a number out of range";

// Converting a number is one step. Any double can be written exactly in about a quarter of this.
constexpr size_t kMaxNumberTextBytes = 4 * kKiB;

// A table's keys and values wait until it ends, so that it is made at its final size: one rehash of
// a large table takes tens of milliseconds. This many wait on the Lua stack, and more in a list.
constexpr int kWaitingSlots = 64;
constexpr int kSpareSlots = 8;

// Builds the value on the Lua stack from the reader's events.
class Builder : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, Builder> {
 public:
  Builder(lua_State* L, const JsonInput& input, const ValueLimits& limits, Fault& fault)
      : L_(L), input_(input), limits_(limits), fault_(fault), outer_(L) {}

  bool Null() {
    lua_pushlightuserdata(L_, nullptr);
    return Added();
  }

  bool Bool(bool value) {
    lua_pushboolean(L_, static_cast<int>(value));
    return Added();
  }

  bool RawNumber(const char* text, size_t size, bool /*copy*/) {
    if (size > kMaxNumberTextBytes) return fault_.Fail({"a number with too many digits"});
    const char* end = text + size;
    int64_t integer = 0;
    const auto [stop, error] = std::from_chars(text, end, integer);
    // Only a float can keep the sign of -0.
    if (stop == end && (integer != 0 || *text != '-' || error != std::errc())) {
      if (error != std::errc()) return fault_.Fail({"an integer that does not fit in 64 bits"});
      lua_pushinteger(L_, integer);
      return Added();
    }
    double number = 0;
    if (std::from_chars(text, end, number).ec != std::errc())
      return fault_.Fail({kFloatOutOfRange});
    lua_pushnumber(L_, number);
    return Added();
  }

  bool String(const char* text, size_t size, bool /*copy*/) {
    if (input_.string_has_escapes && !IsUtf8(L_, {text, size}))
      return fault_.Fail({kHalfSurrogate});
    lua_pushlstring(L_, text, size);
    return Added();
  }

  bool Key(const char* text, size_t size, bool /*copy*/) {
    NoteKey({text, size});
    return String(text, size, false);
  }

  bool StartObject() { return Open(); }
  bool StartArray() { return Open(); }

  bool EndObject(size_t size) {
    lua_createtable(L_, 0, static_cast<int>(size));
    if (level_.count < kWaitingSlots) {
      lua_replace(L_, level_.slot);
      for (size_t i = 0; i < size; ++i) {
        if (!SetMember(level_.slot)) return false;
      }
      return Close();
    }
    for (lua_Integer position = 1; position < level_.count; position += 2) {
      lua_rawgeti(L_, level_.slot, position);
      lua_rawgeti(L_, level_.slot, position + 1);
      if (!SetMember(level_.slot + 1)) return false;
      luad_poll(L_);
    }
    lua_replace(L_, level_.slot);
    return Close();
  }

  bool EndArray(size_t /*size*/) {
    if (level_.count < kWaitingSlots) MakeList();
    SetShape(L_, level_.slot, Shape::kArrayIfEmpty);
    return Close();
  }

 private:
  // A table that is being read.
  struct Level {
    uint64_t key_filter;  // A bit for each key so far, so that most objects need no look-ups.
    lua_Integer count;    // Of keys and values.
    int slot;             // On the Lua stack: nil, with those above it, or else their list.
    bool may_repeat_keys;
  };

  void NoteKey(std::string_view key) {
    size_t hash = key.size();
    if (!key.empty()) hash += 3 * Load<uint8_t>(&key.front()) + 11 * Load<uint8_t>(&key.back());
    const uint64_t bit = uint64_t{1} << (hash % 64);
    level_.may_repeat_keys |= (level_.key_filter & bit) != 0;
    level_.key_filter |= bit;
  }

  // Pops a key and a value into the table at `index`.
  bool SetMember(int index) {
    if (level_.may_repeat_keys) {
      lua_pushvalue(L_, -2);
      if (lua_rawget(L_, index) != LUA_TNIL) return FailRepeated(StringAt(L_, -3));
      lua_pop(L_, 1);
    }
    lua_rawset(L_, index);
    return true;
  }

  [[gnu::noinline]] bool FailRepeated(std::string_view key) {
    return fault_.Fail(
        {"the key ", DescribeKey(key).view(), " appears twice in the object that ends"});
  }

  bool Open() {
    if (static_cast<int>(outer_.size()) >= limits_.depth) return fault_.FailTooDeep(limits_);
    luaL_checkstack(L_, kWaitingSlots + kSpareSlots, nullptr);
    outer_.Push(level_);
    lua_pushnil(L_);
    level_ = {.key_filter = 0, .count = 0, .slot = lua_gettop(L_), .may_repeat_keys = false};
    return true;
  }

  bool Close() {
    level_ = outer_.back();
    outer_.Pop();
    return Added();
  }

  // Counts what is on top of the stack into the open table. The outermost value just stays there.
  bool Added() {
    if (++level_.count > kWaitingSlots) {
      lua_seti(L_, level_.slot, level_.count);  // Unlike lua_rawseti, it polls while it grows.
    } else if (level_.count == kWaitingSlots) {
      MakeList();
    }
    return true;
  }

  void MakeList() {
    lua_createtable(L_, static_cast<int>(level_.count), 0);
    lua_replace(L_, level_.slot);
    for (lua_Integer position = level_.count; position > 0; --position) {
      lua_rawseti(L_, level_.slot, position);
    }
  }

  lua_State* L_;
  const JsonInput& input_;
  const ValueLimits& limits_;
  Fault& fault_;
  Level level_ = {};
  Scratch<Level, 16> outer_;
};

// `rest` is the text from the error on.
std::string_view DescribeSyntaxError(rapidjson::ParseErrorCode code, std::string_view rest) {
  if (rest.empty()) return "unexpected end of the text";
  switch (code) {
    case rapidjson::kParseErrorDocumentRootNotSingular:
      return "unexpected text after the value";
    case rapidjson::kParseErrorObjectMissName:
      return "expected a key in double quotes";
    case rapidjson::kParseErrorObjectMissColon:
      return "expected ':'";
    case rapidjson::kParseErrorObjectMissCommaOrCurlyBracket:
      return "expected ',' or '}'";
    case rapidjson::kParseErrorArrayMissCommaOrSquareBracket:
      return "expected ',' or ']'";
    case rapidjson::kParseErrorStringUnicodeSurrogateInvalid:
      return kHalfSurrogate;
    case rapidjson::kParseErrorStringUnicodeEscapeInvalidHex:
    case rapidjson::kParseErrorStringEscapeInvalid:
    case rapidjson::kParseErrorStringInvalidEncoding:
    case rapidjson::kParseErrorStringMissQuotationMark:
      return rest[0] == '\\' ? "an invalid escape" : "a control character in a string";
    case rapidjson::kParseErrorNumberTooBig:
      return kFloatOutOfRange;
    case rapidjson::kParseErrorNumberMissFraction:
    case rapidjson::kParseErrorNumberMissExponent:
      return "expected a digit";
    default:
      return "expected a value";
  }
}

// Pushes the value, or else sets `fault` and `offset`.
bool Parse(lua_State* L, std::string_view text, const ValueLimits& limits, Fault& fault,
           size_t& offset) {
  offset = PolledPrefix<ValidUtf8Bytes>(L, text);
  if (offset < text.size()) return fault.Fail({"bytes that are not UTF-8"});

  JsonInput input(L, text);
  JsonStream stream(L, input);
  Builder builder(L, input, limits, fault);
  // With these flags the reader allocates nothing, so nothing is lost when Lua raises through it.
  constexpr unsigned kFlags = rapidjson::kParseInsituFlag | rapidjson::kParseNumbersAsStringsFlag;
  rapidjson::ParseResult result = rapidjson::Reader().Parse<kFlags>(stream, builder);
  if (!result.IsError()) {
    if (stream.Tell() == text.size()) return true;
    // The reader takes any zero byte for the end.
    result.Set(rapidjson::kParseErrorDocumentRootNotSingular, stream.Tell());
  }
  offset = result.Offset();
  if (result.Code() == rapidjson::kParseErrorTermination) return false;
  return fault.Fail({DescribeSyntaxError(result.Code(), text.substr(offset))});
}

// Pushes the cause with the position at which `before` ends.
void PushFaultAt(lua_State* L, const Fault& fault, std::string_view before) {
  lua_Integer line = 1;
  lua_Integer column = 1;
  ForEachPiece(L, before, [&](std::string_view piece) {
    for (const char byte : piece) {
      if (byte == '\n') {
        ++line;
        column = 1;
      } else if ((static_cast<uint8_t>(byte) & 0xc0) != 0x80) {
        ++column;
      }
    }
  });
  lua_pushlstring(L, fault.cause().data(), fault.cause().size());
  lua_pushfstring(L, " at line %I, column %I", line, column);
  lua_concat(L, 2);
}

}  // namespace
}  // namespace luad::codec

namespace luad {

bool DecodeJson(lua_State* L, int index, const ValueLimits& limits) {
  std::string_view text = codec::StringAt(L, index);
  if (text.starts_with(codec::kByteOrderMark)) text.remove_prefix(codec::kByteOrderMark.size());
  luaL_checkstack(L, codec::kSpareSlots, nullptr);
  const int top = lua_gettop(L);
  codec::Fault fault;
  if (text.size() > limits.bytes) {
    fault.FailTooLarge(limits);
    const std::string_view message = fault.Message("text");
    lua_pushlstring(L, message.data(), message.size());
    return false;
  }
  size_t offset = 0;
  if (!codec::Parse(L, text, limits, fault, offset)) {
    lua_settop(L, top);
    codec::PushFaultAt(L, fault, text.substr(0, offset));
    return false;
  }
  lua_copy(L, -1, top + 1);
  lua_settop(L, top + 1);
  return true;
}

}  // namespace luad
