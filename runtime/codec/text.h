// Scans of strings.

#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace luad::codec {
namespace text_internal {

inline constexpr uint64_t kEachByte = 0x0101010101010101;
inline constexpr uint64_t kHighBits = kEachByte * 0x80;

inline uint64_t LoadWord(const char* bytes) {
  uint64_t word = 0;
  std::memcpy(&word, bytes, sizeof word);
  return word;
}

// Whether a byte of `word` is less than `bound`, which is at most 128.
constexpr bool HasByteBelow(uint64_t word, uint8_t bound) {
  return ((word - kEachByte * bound) & ~word & kHighBits) != 0;
}

constexpr bool HasByte(uint64_t word, uint8_t byte) {
  return HasByteBelow(word ^ (kEachByte * byte), 1);
}

}  // namespace text_internal

// How many leading bytes are ASCII.
inline size_t AsciiPrefix(std::string_view text) {
  using text_internal::kHighBits, text_internal::LoadWord;
  size_t size = 0;
  while (text.size() - size >= 8 && (LoadWord(&text[size]) & kHighBits) == 0) size += 8;
  while (size < text.size() && static_cast<uint8_t>(text[size]) < 0x80) ++size;
  return size;
}

// How many leading bytes are whole, valid UTF-8 characters.
size_t Utf8Prefix(std::string_view text);

// How many leading bytes stand for themselves in a JSON string.
inline size_t UnescapedPrefix(std::string_view text) {
  using text_internal::HasByte, text_internal::HasByteBelow, text_internal::LoadWord;
  size_t size = 0;
  for (; text.size() - size >= 8; size += 8) {
    const uint64_t word = LoadWord(&text[size]);
    if (HasByteBelow(word, ' ') || HasByte(word, '"') || HasByte(word, '\\')) break;
  }
  for (; size < text.size(); ++size) {
    const auto byte = static_cast<uint8_t>(text[size]);
    if (byte < ' ' || byte == '"' || byte == '\\') break;
  }
  return size;
}

// Room for what FormatFloat writes.
inline constexpr size_t kMaxNumberBytes = 32;

// Writes the shortest text that reads back as `number` and as a float, and returns its end.
char* FormatFloat(char* out, double number);

}  // namespace luad::codec
