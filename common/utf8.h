// Lua strings are bytes, while JSON, Protobuf and terminals want UTF-8.

#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace luad {

inline constexpr std::string_view kReplacementCharacter = "\uFFFD";

struct Character {
  std::string_view bytes;
  std::optional<unsigned> code;  // None for a single byte that is not UTF-8.
};

// Removes the first character from `text`, which must not be empty.
Character TakeCharacter(std::string_view& text);

// How many leading bytes are whole, valid characters.
size_t ValidUtf8Bytes(std::string_view bytes);

inline bool IsUtf8(std::string_view bytes) { return ValidUtf8Bytes(bytes) == bytes.size(); }

// Puts U+FFFD in place of each byte that is not part of a character.
std::string ToUtf8(std::string_view bytes);

// The longest start of `bytes` that has at most `size` bytes and does not split a character.
std::string_view Utf8Prefix(std::string_view bytes, size_t size);

// Cuts the middle out of a text longer than `size`, as an error says the most at its two ends.
std::string Abridge(std::string_view text, size_t size);

}  // namespace luad
