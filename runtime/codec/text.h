// Scans of strings, eight bytes at a time.

#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "common/utf8.h"

namespace luad::codec {

static_assert(std::endian::native == std::endian::little, "A word's first byte is its lowest.");

inline constexpr uint64_t kEachByte = 0x0101010101010101;
inline constexpr uint64_t kHighBits = kEachByte * 0x80;

template <typename Word>
uint64_t Load(const char* bytes) {
  Word word = 0;
  std::memcpy(&word, bytes, sizeof word);
  return word;
}

// The first eight bytes, with zeros for those that are missing. Overlapping loads spare a loop.
inline uint64_t FirstWord(std::string_view text) {
  const char* bytes = text.data();
  const size_t size = text.size();
  if (size >= 8) return Load<uint64_t>(bytes);
  if (size >= 4) return Load<uint32_t>(bytes) | Load<uint32_t>(bytes + size - 4) << 8 * (size - 4);
  if (size >= 2) return Load<uint16_t>(bytes) | Load<uint8_t>(bytes + size - 1) << 8 * (size - 1);
  return size == 1 ? Load<uint8_t>(bytes) : 0;
}

// Each of these sets the high bit of the first byte of its kind, and of no byte before that.
constexpr uint64_t NonAsciiBytes(uint64_t word) { return word & kHighBits; }
constexpr uint64_t EscapedBytes(uint64_t word) {
  const uint64_t borrows = (word - kEachByte * ' ') | ((word ^ kEachByte * '"') - kEachByte) |
                           ((word ^ kEachByte * '\\') - kEachByte);
  return borrows & ~word & kHighBits;
}

// How many bytes come before the first that `Find` marks.
template <uint64_t (*Find)(uint64_t)>
size_t PrefixBefore(std::string_view text) {
  size_t size = 0;
  for (; text.size() - size >= 8; size += 8) {
    const uint64_t found = Find(Load<uint64_t>(&text[size]));
    if (found != 0) return size + std::countr_zero(found) / 8;
  }
  const size_t left = text.size() - size;
  const uint64_t end = uint64_t{0x80} << 8 * left;
  return size + std::countr_zero(Find(FirstWord({text.data() + size, left})) | end) / 8;
}

// How many leading bytes are ASCII.
inline size_t AsciiPrefix(std::string_view text) { return PrefixBefore<NonAsciiBytes>(text); }

// How many leading bytes stand for themselves in a JSON string.
inline size_t UnescapedPrefix(std::string_view text) { return PrefixBefore<EscapedBytes>(text); }

// Copies the leading bytes that are both ASCII and unescaped, and returns how many. It may write
// eight bytes more than `text` has.
[[gnu::always_inline]] inline size_t CopyPlainPrefix(std::string_view text, char* out) {
  for (size_t size = 0;; size += 8) {
    // The zeros after the last byte count as escaped, and end the loop.
    const uint64_t word = FirstWord({text.data() + size, text.size() - size});
    std::memcpy(out + size, &word, sizeof word);
    const uint64_t found = EscapedBytes(word) | NonAsciiBytes(word);
    if (found != 0) return size + std::countr_zero(found) / 8;
  }
}

// Room for what FormatFloat writes.
inline constexpr size_t kMaxNumberBytes = 32;

// Writes the shortest text that reads back as `number` and as a float, and returns its end.
char* FormatFloat(char* out, double number);

}  // namespace luad::codec
