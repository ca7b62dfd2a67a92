// Following the events of a job or a service, for wait and logs.

#pragma once

#include <chrono>
#include <optional>

#include "client/commands/command.h"

namespace luad::client {

class Follower {
 public:
  void Declare(CommandLine& line);

  // Prints the events that `request` asks for, each once, also if the daemon restarts meanwhile.
  // Returns the status that the job's end stands for, or success if there was none. After `timeout`
  // the error is DEADLINE_EXCEEDED.
  absl::StatusOr<ExitStatus> Follow(const Context& context, v1::WatchRequest request,
                                    std::optional<std::chrono::nanoseconds> timeout = {}) const;

 private:
  std::optional<std::chrono::nanoseconds> reconnect_;
};

}  // namespace luad::client
