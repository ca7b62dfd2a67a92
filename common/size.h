#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace luad {

// Reads a whole size above zero: "64MiB", or a number of bytes.
std::optional<uint64_t> ParseSize(std::string text);

}  // namespace luad
