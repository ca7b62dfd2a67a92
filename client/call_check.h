// A message that the daemon cannot read ends its stream, and every call on that. These find the
// calls that would do so.

#pragma once

#include <cstddef>

#include "absl/status/status.h"
#include "luad/v1/luad.pb.h"

namespace luad::client {

// No daemon's --max-message is lower. A client cannot learn what it is.
inline constexpr size_t kAlwaysAcceptedBytes = size_t{1} << 20;

// The most that `call` takes of a message, whichever id it gets.
size_t BytesInMessage(const v1::CallRequest& call);

// INVALID_ARGUMENT unless Protobuf can parse `call` again.
absl::Status CheckReadable(const v1::CallRequest& call);

}  // namespace luad::client
