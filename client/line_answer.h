#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "client/call_failure.h"

namespace luad::client {

// What became of one line of `call --batch`.
struct LineAnswer {
  uint64_t line = 0;
  std::string packed_results = {};
  std::unique_ptr<CallFailure> failure = {};
  absl::Status broken = {};  // If the failure is the whole stream's.
};

}  // namespace luad::client
