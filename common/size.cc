#include "common/size.h"

#include <CLI/Error.hpp>
#include <CLI/Validators.hpp>

#include "absl/strings/numbers.h"

namespace luad {

std::optional<uint64_t> ParseSize(std::string text) {
  // AsSizeValue alone would take a bare unit, wrap a negative number and read 010 as octal.
  if (text.find_first_of("123456789") != 0) return std::nullopt;
  try {
    CLI::AsSizeValue(/*kb_is_1000=*/false)(text);  // Leaves the number of bytes in `text`.
  } catch (const CLI::ValidationError&) {
    return std::nullopt;
  }
  uint64_t bytes = 0;
  return absl::SimpleAtoi(text, &bytes) ? std::optional(bytes) : std::nullopt;
}

}  // namespace luad
