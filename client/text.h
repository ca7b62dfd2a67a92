// Turns bytes, which need not be UTF-8, into text that is safe where it is going.

#pragma once

#include <string>
#include <string_view>

namespace luad::client {

bool IsUtf8(std::string_view bytes);

// `bytes` with U+FFFD in place of what is not UTF-8.
std::string ToUtf8(std::string_view bytes);

// Text for a terminal. What could move the cursor or disguise the text is spelled as a Lua escape,
// and every line after the first starts with `continuation`.
std::string Printable(std::string_view bytes, std::string_view continuation = "  | ");

// Append a quoted string that is safe on a terminal too. The JSON one returns false, having written
// U+FFFD for them, if some bytes are not UTF-8.
bool AppendJsonString(std::string_view bytes, std::string& out);
void AppendLuaString(std::string_view bytes, std::string& out);

}  // namespace luad::client
