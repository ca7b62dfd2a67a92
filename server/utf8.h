// Protobuf cannot read a message in which a string field is not UTF-8, and Lua strings are bytes.

#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace luad::server {

bool IsUtf8(std::string_view bytes);

// Puts U+FFFD in place of each byte that is not part of a character.
std::string ToUtf8(std::string_view bytes);

// The longest start of `bytes` that has at most `size` bytes and does not split a character.
std::string_view Utf8Prefix(std::string_view bytes, size_t size);

// Cuts the middle out of a text longer than `size`, as an error says the most at its two ends.
std::string Abridge(std::string_view text, size_t size);

}  // namespace luad::server
