// Where a daemon listens.

#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace luad::client {

inline constexpr std::string_view kDefaultAddress = "127.0.0.1:7070";

// Checks that `address` is HOST:PORT or unix:PATH, and spells it as a daemon records it: a socket's
// path becomes absolute.
absl::StatusOr<std::string> NormalizeAddress(std::string_view address);

// Whether a normalized address is certain to be on this machine.
bool IsLocalAddress(std::string_view address);

}  // namespace luad::client
