// Turns values in the packed form into text.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace luad::client {

struct FormattedValue {
  std::string text;  // One line of UTF-8 with no control characters.
  bool is_json = true;
};

// Compact JSON with sorted keys, or a Lua literal if JSON would change the value: it holds bytes
// that are not UTF-8, a float that is not finite, or a key that is not a string.
absl::StatusOr<FormattedValue> FormatValue(std::string_view packed);

// The items of a packed array, as views into it.
absl::StatusOr<std::vector<std::string_view>> SplitList(std::string_view packed);

}  // namespace luad::client
