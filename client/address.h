// Where a daemon listens.

#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace luad::client {

inline constexpr std::string_view kDefaultAddress = "127.0.0.1:7070";
inline constexpr std::string_view kTlsScheme = "tls://";

// Checks that `address` is HOST:PORT, tls://HOST:PORT or unix:PATH, and spells it as a daemon
// records it: a socket's path becomes absolute. The functions below take what it gives.
absl::StatusOr<std::string> NormalizeAddress(std::string_view address);

inline bool IsTlsAddress(std::string_view address) { return address.starts_with(kTlsScheme); }
bool IsUnixAddress(std::string_view address);
// Whether it is certain to be on this machine.
bool IsLocalAddress(std::string_view address);

// The address without tls://.
std::string_view PlaceOf(std::string_view address);
// A name, or an IP address without brackets.
std::string_view HostOf(std::string_view address);

// Whether to use TLS, given what was asked for. Unless that is `plaintext`, nothing leaves this
// machine without it.
absl::StatusOr<bool> NeedsTls(std::string_view address, bool tls, bool plaintext);

}  // namespace luad::client
