// Turns bytes, which need not be UTF-8, into text that is safe where it is going.

#pragma once

#include <string>
#include <string_view>

#include "common/escape.h"
#include "common/utf8.h"

namespace luad::client {

// As Escape, but tabs and line breaks stay. Every line after the first starts with `continuation`.
std::string Printable(std::string_view bytes, std::string_view continuation = "  | ");

// Append a quoted string that is safe on a terminal too. The JSON one returns false, having written
// U+FFFD for them, if some bytes are not UTF-8.
bool AppendJsonString(std::string_view bytes, std::string& out);
void AppendLuaString(std::string_view bytes, std::string& out);

}  // namespace luad::client
