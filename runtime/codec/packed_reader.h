// Reads MessagePack one token at a time.
//
// msgpack-cxx's parser cannot serve here: it allocates on every call, and would leak when Lua
// raises through it.

#pragma once

#include <bit>
#include <cstdint>
#include <string_view>
#include <type_traits>

namespace luad::codec {

// A channel is a fixext 4 that holds an index into Value::channels.
inline constexpr uint8_t kChannelExtension = 1;

struct Token {
  enum class Type : uint8_t {
    kNull,
    kBoolean,
    kInteger,
    kFloat,
    kText,
    kBytes,
    kArray,
    kMap,
    kChannel,
    // What follows is never a value.
    kExtension,
    kHugeInteger,
    kReserved,
    kCutShort,
  };

  Type type;
  // A boolean, an integer, a float's bits, a channel's index, or the size of anything else.
  int64_t value = 0;
  const char* data = nullptr;

  [[nodiscard]] double number() const { return std::bit_cast<double>(value); }
  [[nodiscard]] std::string_view string() const { return {data, static_cast<size_t>(value)}; }
};

// Safe on any bytes. No size that it reports is more than the bytes that are left.
class PackedReader {
 public:
  explicit PackedReader(std::string_view packed)
      : next_(packed.data()), end_(packed.data() + packed.size()) {}

  [[nodiscard]] std::string_view rest() const { return {next_, end_}; }

  [[gnu::always_inline]] Token Next() {
    using enum Token::Type;
    if (next_ == end_) return {kCutShort};
    const auto tag = static_cast<uint8_t>(*next_++);
    if (tag < 0x80 || tag >= 0xe0) return {kInteger, static_cast<int8_t>(tag)};
    if (tag < 0x90) return Sized({kMap, tag & 0x0f});
    if (tag < 0xa0) return Sized({kArray, tag & 0x0f});
    if (tag < 0xc0) return Sized({kText, tag & 0x1f});
    // clang-format off
    switch (tag) {
      case 0xc0: return {kNull};
      case 0xc1: return {kReserved};
      case 0xc2: return {kBoolean, 0};
      case 0xc3: return {kBoolean, 1};
      case 0xc4: return Sized(Read<uint8_t>(kBytes));
      case 0xc5: return Sized(Read<uint16_t>(kBytes));
      case 0xc6: return Sized(Read<uint32_t>(kBytes));
      case 0xca: return Float32();
      case 0xcb: return Read<int64_t>(kFloat);
      case 0xcc: return Read<uint8_t>(kInteger);
      case 0xcd: return Read<uint16_t>(kInteger);
      case 0xce: return Read<uint32_t>(kInteger);
      case 0xcf: return Unsigned64();
      case 0xd0: return Read<int8_t>(kInteger);
      case 0xd1: return Read<int16_t>(kInteger);
      case 0xd2: return Read<int32_t>(kInteger);
      case 0xd3: return Read<int64_t>(kInteger);
      case 0xd6: return FixExt4();
      case 0xd9: return Sized(Read<uint8_t>(kText));
      case 0xda: return Sized(Read<uint16_t>(kText));
      case 0xdb: return Sized(Read<uint32_t>(kText));
      case 0xdc: return Sized(Read<uint16_t>(kArray));
      case 0xdd: return Sized(Read<uint32_t>(kArray));
      case 0xde: return Sized(Read<uint16_t>(kMap));
      case 0xdf: return Sized(Read<uint32_t>(kMap));
      default: return {kExtension};
    }
    // clang-format on
  }

 private:
  template <typename Integer>
  Token Read(Token::Type type) {
    if (rest().size() < sizeof(Integer)) return {Token::Type::kCutShort};
    std::make_unsigned_t<Integer> bits = 0;
    for (size_t i = 0; i < sizeof bits; ++i) bits = bits << 8 | static_cast<uint8_t>(next_[i]);
    next_ += sizeof bits;
    return {type, static_cast<Integer>(bits)};
  }

  // Checks the size in `token`, and takes a string's bytes.
  Token Sized(Token token) {
    if (token.value > end_ - next_) return {Token::Type::kCutShort};
    if (token.type == Token::Type::kText || token.type == Token::Type::kBytes) {
      token.data = next_;
      next_ += token.value;
    }
    return token;
  }

  Token Float32() {
    Token token = Read<uint32_t>(Token::Type::kFloat);
    const double number = std::bit_cast<float>(static_cast<uint32_t>(token.value));
    token.value = std::bit_cast<int64_t>(number);
    return token;
  }

  Token Unsigned64() {
    const Token token = Read<int64_t>(Token::Type::kInteger);
    return token.value < 0 ? Token{Token::Type::kHugeInteger} : token;
  }

  Token FixExt4() {
    const Token extension = Read<uint8_t>(Token::Type::kExtension);
    return extension.value == kChannelExtension ? Read<uint32_t>(Token::Type::kChannel) : extension;
  }

  const char* next_;
  const char* end_;
};

}  // namespace luad::codec
