// luactl's flags and variables for TLS.

#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "client/command_line.h"
#include "client/tls.h"

namespace luad::client {

// What the flags say, or what the variables do.
struct TransportHints {
  void Declare(CommandLine& line);

  // Naming a file or a server for TLS asks for it too.
  [[nodiscard]] bool wants_tls() const {
    return tls || ca_file || cert_file || key_file || server_name;
  }

  bool tls = false;
  bool plaintext = false;
  std::optional<std::string> ca_file = {};
  std::optional<std::string> cert_file = {};
  std::optional<std::string> key_file = {};
  std::optional<std::string> server_name = {};
};

// The daemon reads LUAD_TLS_CERT, LUAD_TLS_KEY and LUAD_PLAINTEXT, perhaps in the same shell, so
// luactl has other names for those three.
absl::StatusOr<TransportHints> TransportVariables();

// Whether to reach a normalized address over TLS. A flag counts most, then `tls://`, then a
// variable. `known_plain` means that the daemon has recorded the address as one without TLS.
absl::StatusOr<bool> ChooseTls(const TransportHints& flags, const TransportHints& variables,
                               const std::string& address, bool known_plain);

absl::StatusOr<TlsOptions> ReadTlsOptions(const TransportHints& flags,
                                          const TransportHints& variables);

// The fault, and what to do about it.
std::string Advise(const TlsFault& fault, const std::string& address);

}  // namespace luad::client
