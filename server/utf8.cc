#include "server/utf8.h"

#include <simdjson.h>

namespace luad::server {
namespace {

constexpr size_t kMaxCharacterBytes = 4;

bool IsContinuation(char byte) { return (static_cast<unsigned char>(byte) & 0xc0) == 0x80; }

// The size of the character that `bytes` starts with, or 0 if there is none.
size_t CharacterSize(std::string_view bytes) {
  const auto lead = static_cast<unsigned char>(bytes.front());
  if (lead < 0x80) return 1;
  const size_t size = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : kMaxCharacterBytes;
  return size <= bytes.size() && IsUtf8(bytes.substr(0, size)) ? size : 0;
}

}  // namespace

bool IsUtf8(std::string_view bytes) { return simdjson::validate_utf8(bytes.data(), bytes.size()); }

std::string ToUtf8(std::string_view bytes) {
  if (IsUtf8(bytes)) return std::string(bytes);
  std::string text;
  text.reserve(bytes.size());
  while (!bytes.empty()) {
    const size_t size = CharacterSize(bytes);
    text += size > 0 ? bytes.substr(0, size) : "\uFFFD";
    bytes.remove_prefix(size > 0 ? size : 1);
  }
  return text;
}

std::string_view Utf8Prefix(std::string_view bytes, size_t size) {
  if (size >= bytes.size()) return bytes;
  for (size_t back = 0; back < kMaxCharacterBytes && back <= size; ++back) {
    if (!IsContinuation(bytes[size - back])) return bytes.substr(0, size - back);
  }
  return bytes.substr(0, size);
}

std::string Abridge(std::string_view text, size_t size) {
  if (text.size() <= size) return std::string(text);
  const size_t tail = Utf8Prefix(text, text.size() - size / 2).size();
  return std::string(Utf8Prefix(text, size / 2)).append("...").append(text.substr(tail));
}

}  // namespace luad::server
