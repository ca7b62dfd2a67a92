#pragma once

#include <string>
#include <string_view>

namespace luad::client {

// Makes a chunk of code that is either statements or a list of expressions, which the chunk then
// returns. Line numbers stay. Broken code is read as what it starts out to be, so that its syntax
// error points at the mistake: "1 +" lacks an operand, and "x = = 1" has a second "=".
std::string ToChunk(std::string_view code);

}  // namespace luad::client
