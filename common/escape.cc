#include "common/escape.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>

#include "common/utf8.h"

namespace luad {
namespace {

bool IsPlainAscii(char byte) { return byte >= ' ' && byte <= '~'; }

void AppendEscape(const Character& character, std::string& out) {
  if (character.bytes == "\n") {
    out += "\\n";
  } else if (character.bytes == "\t") {
    out += "\\t";
  } else if (character.code && character.bytes.size() > 1) {
    fmt::format_to(std::back_inserter(out), "\\u{{{:X}}}", *character.code);
  } else {
    fmt::format_to(std::back_inserter(out), "\\x{:02X}",
                   static_cast<unsigned char>(character.bytes.front()));
  }
}

}  // namespace

bool IsControl(unsigned code) {
  return code < 0x20 || (code >= 0x7F && code <= 0x9F) || code == 0x061C || code == 0x200E ||
         code == 0x200F || (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x206F);
}

std::string Escape(std::string_view bytes, std::string_view keep) {
  std::string out;
  out.reserve(bytes.size());
  while (true) {
    const auto plain =
        static_cast<size_t>(std::ranges::find_if_not(bytes, IsPlainAscii) - bytes.begin());
    out += bytes.substr(0, plain);
    bytes.remove_prefix(plain);
    if (bytes.empty()) return out;

    const Character character = TakeCharacter(bytes);
    if (character.code &&
        (!IsControl(*character.code) || keep.find(character.bytes) != std::string_view::npos)) {
      out += character.bytes;
    } else {
      AppendEscape(character, out);
    }
  }
}

}  // namespace luad
