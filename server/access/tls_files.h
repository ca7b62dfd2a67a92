#pragma once

#include <string>

#include "absl/status/status.h"

namespace luad::server {

// Paths of files in PEM.
struct TlsFiles {
  [[nodiscard]] bool enabled() const { return !certificate.empty(); }

  std::string certificate;  // The daemon's own, and then those that lead to its authority.
  std::string key;
  std::string client_authorities;  // Empty: clients need no certificate.
};

// Says why no client could connect. gRPC would listen all the same, and fail every handshake.
absl::Status CheckTlsFiles(const TlsFiles& files);

}  // namespace luad::server
