#include "common/utf8.h"

#include <rapidjson/encodings.h>
#include <rapidjson/memorystream.h>

#include <cstdint>
#include <cstring>

namespace luad {
namespace {

constexpr size_t kMaxCharacterBytes = 4;

bool IsContinuation(char byte) { return (static_cast<unsigned char>(byte) & 0xc0) == 0x80; }

bool StartsWithEightAscii(std::string_view bytes) {
  uint64_t word = 0;
  if (bytes.size() < sizeof word) return false;
  std::memcpy(&word, bytes.data(), sizeof word);
  return (word & 0x8080808080808080) == 0;
}

}  // namespace

Character TakeCharacter(std::string_view& text) {
  rapidjson::MemoryStream stream(text.data(), text.size());
  unsigned code = 0;
  const bool valid = rapidjson::UTF8<>::Decode(stream, &code);
  const std::string_view bytes = text.substr(0, valid ? stream.Tell() : 1);
  text.remove_prefix(bytes.size());
  return {bytes, valid ? std::optional(code) : std::nullopt};
}

[[gnu::flatten]] size_t ValidUtf8Bytes(std::string_view bytes) {
  for (std::string_view rest = bytes; !rest.empty();) {
    if (StartsWithEightAscii(rest)) {
      rest.remove_prefix(8);
    } else if (!TakeCharacter(rest).code) {
      return bytes.size() - rest.size() - 1;
    }
  }
  return bytes.size();
}

std::string ToUtf8(std::string_view bytes) {
  std::string text;
  while (true) {
    const size_t valid = ValidUtf8Bytes(bytes);
    text += bytes.substr(0, valid);
    if (valid == bytes.size()) return text;
    text += kReplacementCharacter;
    bytes.remove_prefix(valid + 1);
  }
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

}  // namespace luad
