// One form for all the ways in which one of many calls can fail.

#pragma once

#include <memory>

#include "absl/status/status.h"
#include "client/exit_status.h"
#include "luad/v1/luad.pb.h"

namespace luad::client {

struct CallFailure {
  // Its kind is a script's, the daemon's status as in "not_found", or "input" if nothing was sent.
  v1::Error error;
  ExitStatus exit_status = ExitStatus::kFailed;
};

std::unique_ptr<CallFailure> FailureOf(const absl::Status& error);

// Null if the call succeeded.
std::unique_ptr<CallFailure> FailureOf(const v1::CallResponse& answer);

}  // namespace luad::client
