#pragma once

#include <string>

#include "absl/status/statusor.h"

namespace luad::server {

// Paths of files in PEM.
struct TlsFiles {
  [[nodiscard]] bool enabled() const { return !certificate.empty(); }

  std::string certificate;  // The daemon's own, and then those that lead to its authority.
  std::string key;
  std::string client_authorities;  // Empty: clients need no certificate.
};

// These give what they have checked, in PEM, or say why no client could connect. gRPC would listen
// all the same, and fail every handshake.

// The key, and then the certificates.
absl::StatusOr<std::string> ReadIdentity(const TlsFiles& files);
absl::StatusOr<std::string> ReadAuthorities(const TlsFiles& files);

}  // namespace luad::server
