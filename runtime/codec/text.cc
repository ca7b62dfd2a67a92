#include "runtime/codec/text.h"

#include <fmt/compile.h>
#include <rapidjson/encodings.h>
#include <rapidjson/memorystream.h>

#include <algorithm>

namespace luad::codec {

size_t Utf8Prefix(std::string_view text) {
  size_t size = 0;
  while (size < text.size()) {
    if (static_cast<uint8_t>(text[size]) < 0x80) {
      size += AsciiPrefix(text.substr(size));
      continue;
    }
    rapidjson::MemoryStream rest(&text[size], text.size() - size);
    unsigned code_point = 0;
    if (!rapidjson::UTF8<>::Decode(rest, &code_point)) break;
    size += rest.Tell();
  }
  return size;
}

char* FormatFloat(char* out, double number) {
  char* end = fmt::format_to(out, FMT_COMPILE("{}"), number);
  if (std::all_of(out, end, [](char c) { return c == '-' || (c >= '0' && c <= '9'); })) {
    *end++ = '.';
    *end++ = '0';
  }
  return end;
}

}  // namespace luad::codec
