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

// A table's first values wait on the Lua stack, so that most tables are made at their final size.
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
    return PushString({text, size}) && Added();
  }

  bool Key(const char* text, size_t size, bool /*copy*/) {
    if (!PushString({text, size})) return false;
    if (IsRepeatedKey({text, size})) {
      return fault_.Fail({"a second key ", DescribeKey(std::string_view(text, size)).view()});
    }
    if (!level_.is_made) ++level_.waiting;
    return true;
  }

  bool StartObject() { return Open(true); }
  bool StartArray() { return Open(false); }
  bool EndObject(size_t /*size*/) { return Close(); }
  bool EndArray(size_t /*size*/) { return Close(); }

 private:
  // A table that is being read.
  struct Level {
    int slot;     // Its place on the Lua stack, which holds nil until it is made.
    int waiting;  // The keys and values above `slot`, until it is made.
    lua_Integer size;
    uint64_t key_filter;  // A bit for each key so far, so that few need to be looked up.
    bool is_object;
    bool is_made;
  };

  bool PushString(std::string_view text) {
    if (input_.string_has_escapes && !IsUtf8(L_, text)) return fault_.Fail({kHalfSurrogate});
    lua_pushlstring(L_, text.data(), text.size());
    return true;
  }

  // `key` is also on top of the stack.
  bool IsRepeatedKey(std::string_view key) {
    const size_t hash = key.empty() ? 0
                                    : key.size() + 3 * size_t{static_cast<uint8_t>(key.front())} +
                                          11 * size_t{static_cast<uint8_t>(key.back())};
    const uint64_t bit = uint64_t{1} << (hash % 64);
    const bool is_suspect = (level_.key_filter & bit) != 0;
    level_.key_filter |= bit;
    if (!is_suspect) return false;
    if (level_.is_made) {
      lua_pushvalue(L_, -1);
      const bool found = lua_rawget(L_, level_.slot) != LUA_TNIL;
      lua_pop(L_, 1);
      return found;
    }
    for (int i = 1; i < level_.waiting; i += 2) {
      if (lua_rawequal(L_, level_.slot + i, -1) != 0) return true;
    }
    return false;
  }

  bool Open(bool is_object) {
    if (static_cast<int>(outer_.size()) >= limits_.depth) return fault_.FailTooDeep(limits_);
    luaL_checkstack(L_, kWaitingSlots + kSpareSlots, nullptr);
    outer_.Push(level_);
    lua_pushnil(L_);
    level_ = {};
    level_.slot = lua_gettop(L_);
    level_.is_object = is_object;
    return true;
  }

  bool Close() {
    if (!level_.is_made) MakeTable();
    if (!level_.is_object) SetShape(L_, level_.slot, Shape::kArrayIfEmpty);
    level_ = outer_.back();
    outer_.Pop();
    return Added();
  }

  // Takes the value on top of the stack into the open table. The outermost value just waits.
  bool Added() {
    if (!level_.is_made) {
      if (++level_.waiting == kWaitingSlots) MakeTable();
    } else if (level_.is_object) {
      lua_rawset(L_, level_.slot);
    } else {
      lua_rawseti(L_, level_.slot, ++level_.size);
    }
    return true;
  }

  void MakeTable() {
    level_.is_made = true;
    level_.size = level_.is_object ? level_.waiting / 2 : level_.waiting;
    const auto size = static_cast<int>(level_.size);
    lua_createtable(L_, level_.is_object ? 0 : size, level_.is_object ? size : 0);
    lua_replace(L_, level_.slot);
    for (int position = size; position > 0; --position) {
      level_.is_object ? lua_rawset(L_, level_.slot) : lua_rawseti(L_, level_.slot, position);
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
  offset = PolledPrefix<Utf8Prefix>(L, text);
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
