// The packed form of values: MessagePack, without extension types.

#pragma once

#include <string_view>

#include "absl/status/status.h"
#include "luad/limits.h"

namespace luad {

// Checks that `packed` is exactly one value that Lua can hold unchanged. An error names the path
// from `root`, as in "value.items[3]: ...". It is RESOURCE_EXHAUSTED past `limits`, and otherwise
// INVALID_ARGUMENT.
absl::Status ValidatePacked(std::string_view packed, std::string_view root,
                            const ValueLimits& limits);

// The same for an array of values, whose paths start with `noun` and a position: "argument 2.x".
// The array is not a level of depth, and the limit on bytes holds for it as a whole.
absl::Status ValidatePackedList(std::string_view packed, std::string_view noun,
                                const ValueLimits& limits);

}  // namespace luad
