#include "client/text.h"

#include <fmt/core.h>

#include <iterator>

namespace luad::client {
namespace {

// The C0 and C1 controls, Unicode's own line breaks, and what reverses the direction of text.
bool IsControl(unsigned code) {
  return code < 0x20 || (code >= 0x7F && code <= 0x9F) || (code >= 0x2028 && code <= 0x202E) ||
         (code >= 0x2066 && code <= 0x2069);
}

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

void AppendVisibly(const Character& character, std::string& out) {
  if (character.code && !IsControl(*character.code)) {
    out += character.bytes;
  } else if (character.code && character.bytes.size() > 1) {
    fmt::format_to(std::back_inserter(out), "\\u{{{:X}}}", *character.code);
  } else {
    fmt::format_to(std::back_inserter(out), "\\x{:02X}",
                   static_cast<unsigned char>(character.bytes.front()));
  }
}

}  // namespace

std::string Printable(std::string_view bytes, std::string_view continuation) {
  std::string out;
  while (!bytes.empty()) {
    const Character character = TakeCharacter(bytes);
    if (character.bytes == "\n") {
      out.append("\n").append(continuation);
    } else if (character.bytes == "\t") {
      out += '\t';
    } else {
      AppendVisibly(character, out);
    }
  }
  return out;
}

std::string OneLine(std::string_view bytes) {
  std::string out;
  while (!bytes.empty()) {
    const Character character = TakeCharacter(bytes);
    if (character.bytes == "\n" || character.bytes == "\t") {
      out += ShortEscape(character);
    } else {
      AppendVisibly(character, out);
    }
  }
  return out;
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
      AppendVisibly(character, out);
    }
  }
  out += '"';
}

}  // namespace luad::client
