// Turns what the user typed into values in the packed form.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace luad::client {

std::string PackString(std::string_view bytes);

// One array of values that are packed already.
std::string PackList(const std::vector<std::string>& packed_items);

// Integers stay exact and apart from floats; a number that Lua cannot hold is an error. Errors give
// a line and a column.
absl::StatusOr<std::string> PackJson(std::string_view json);

// The same for a line of JSON Lines that must hold an array. Errors give only a column.
absl::StatusOr<std::string> PackJsonArrayLine(std::string_view line);

// A VALUE of the command line: JSON, @FILE or @- holding JSON, or a bare word, which is a string.
// A word that looks like a slip for some other value is an error.
absl::StatusOr<std::string> ParseValue(const std::string& word);

}  // namespace luad::client
