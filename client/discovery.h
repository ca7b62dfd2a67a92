// Decides which daemon to talk to, with which token, and whether over TLS.

#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "client/transport.h"

namespace luad::client {

// What the user said, in flags and in the environment.
struct TargetHints {
  std::optional<std::string> address;
  std::optional<std::string> token_file;
  std::optional<std::string> token;  // Yields to token_file.
  std::filesystem::path data_dir;    // Empty if unknown.
  std::optional<std::string> name_space;
  TransportHints transport_flags;
  TransportHints transport_variables;
};

struct Target {
  std::string address;
  std::string token;  // Empty if there is none for this address.
  // For error messages: where the token came from, or why there is none.
  std::string token_note;
  // The address or the token holds only while the data folder's daemon runs.
  bool from_data_dir = false;
  bool tls = false;
  // The host as the user named it, which a certificate is for. `address` may spell it otherwise.
  std::string host = {};
};

// $XDG_STATE_HOME, or its default. Empty if unknown.
std::filesystem::path StateHome();

// Completes `flags` from the environment.
absl::StatusOr<TargetHints> WithEnvironment(TargetHints flags);

// The data folder's token goes only to an address at which that folder's daemon listens right now:
// anybody may be listening at another address, or at the one that a killed daemon left behind.
absl::StatusOr<Target> FindTarget(const TargetHints& hints);

// Where the daemon of `before` is after a restart, by the same rule. None while it is not back.
std::optional<Target> FindTargetAgain(TargetHints hints, const Target& before);

}  // namespace luad::client
