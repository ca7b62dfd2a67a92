// TLS for a Client, and why a handshake fails. gRPC makes the real connections, but tells little
// more than that one failed.

#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/status.h"

namespace luad::client {

// The first three are PEM text.
struct TlsOptions {
  std::string authorities = {};  // To trust in place of the system's.
  std::string certificate = {};  // The client's own, and then its chain.
  std::string key = {};          // That certificate's, not encrypted.
  std::string server_name = {};  // To find in the daemon's certificate, in place of the host.
};

absl::Status CheckTlsOptions(const TlsOptions& options);

struct TlsFault {
  enum class Cause : uint8_t {
    kServerIsPlain,
    kServerWantsTls,
    kUnknownAuthority,
    kWrongName,
    kCertificateNeeded,
    kCertificateRefused,
    kOther,
  };

  Cause cause;
  std::string message;  // Such as "it does not speak TLS". It may quote the server's certificate.
};

// Makes a handshake of its own with HOST:PORT, which carries no token and no request, and says what
// would keep a client out. `options` is null for a client without TLS. Nothing if TLS is not to
// blame, as when nobody listens. It takes up to a few seconds, and may raise SIGPIPE.
std::optional<TlsFault> FindTlsFault(const std::string& place, const TlsOptions* options);

}  // namespace luad::client
