// Turns gRPC's statuses into those that client.h describes. Private to the library.

#pragma once

#include <grpcpp/channel.h>
#include <grpcpp/support/status.h>

#include "absl/status/status.h"

namespace luad::client {

absl::Status FromGrpc(const grpc::Status& status);

// For a call that has just ended. It also tells whether the daemon IsUnreachable.
absl::Status FromGrpc(const grpc::Status& status, grpc::Channel& channel);

}  // namespace luad::client
