// `call --batch`: one call for each line of standard input.

#pragma once

#include <cstddef>

#include "client/commands/command.h"

namespace luad::client {

// Makes `call` with the arguments of each line, and prints the answers in the lines' order. At most
// `in_flight` lines are between being read and being printed.
absl::StatusOr<ExitStatus> CallLines(const Context& context, v1::CallRequest call,
                                     size_t in_flight);

}  // namespace luad::client
