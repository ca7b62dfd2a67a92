#include "client/text.h"

#include <fmt/core.h>

#include <iterator>

#include "absl/strings/str_replace.h"

namespace luad::client {
namespace {

// The escape that JSON and Lua share for a character, if there is one.
std::string_view ShortEscape(const Character& character) {
  switch (character.bytes.front()) {
    case '"':
      return "\\\"";
    case '\\':
      return "\\\\";
    case '\n':
      return "\\n";
    case '\r':
      return "\\r";
    case '\t':
      return "\\t";
    default:
      return {};
  }
}

}  // namespace

std::string Printable(std::string_view bytes, std::string_view continuation) {
  return absl::StrReplaceAll(Escape(bytes, "\n\t"), {{"\n", fmt::format("\n{}", continuation)}});
}

bool AppendJsonString(std::string_view bytes, std::string& out) {
  bool exact = true;
  out += '"';
  while (!bytes.empty()) {
    const Character character = TakeCharacter(bytes);
    if (!character.code) {
      exact = false;
      out += kReplacementCharacter;
    } else if (const std::string_view escape = ShortEscape(character); !escape.empty()) {
      out += escape;
    } else if (IsControl(*character.code)) {
      fmt::format_to(std::back_inserter(out), "\\u{:04x}", *character.code);
    } else {
      out += character.bytes;
    }
  }
  out += '"';
  return exact;
}

void AppendLuaString(std::string_view bytes, std::string& out) {
  out += '"';
  while (!bytes.empty()) {
    const Character character = TakeCharacter(bytes);
    if (const std::string_view escape = ShortEscape(character); !escape.empty()) {
      out += escape;
    } else {
      out += Escape(character.bytes);
    }
  }
  out += '"';
}

}  // namespace luad::client
