#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace luad::client {

enum class ExitStatus : uint8_t {
  kSuccess = 0,
  kFailed = 1,   // The script failed.
  kUsage = 2,    // A mistake on the command line, or in a file that it names.
  kStopped = 3,  // A script's limit, a timeout or a cancellation.
  kDaemon = 4,   // The daemon is unreachable or refused the request.
};

// For a script that failed with this kind of error.
ExitStatus ExitStatusOfKind(std::string_view kind);

// For any reply that may have `error`.
template <typename Reply>
ExitStatus ExitStatusOfReply(const Reply& reply) {
  return reply.has_error() ? ExitStatusOfKind(reply.error().kind()) : ExitStatus::kSuccess;
}

// For a request that the daemon ended with this code.
ExitStatus ExitStatusOfRefusal(absl::StatusCode code);

// What to tell people of such a request.
std::string DescribeRefusal(absl::StatusCode code, const std::string& message);

// For a command that failed, here or at the daemon.
ExitStatus ExitStatusOf(const absl::Status& error);

}  // namespace luad::client
