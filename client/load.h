// The load of `bench`: a fixed number of calls in flight, each answer starting the next call.

#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

#include "client/bell.h"
#include "client/client.h"
#include "client/exit_status.h"
#include "client/load_report.h"

namespace luad::client {

struct LoadPlan {
  v1::CallRequest call;
  size_t in_flight = 1;  // Large calls get fewer, to bound memory.
  // No call starts once either is reached.
  std::optional<uint64_t> count = {};
  std::optional<std::chrono::nanoseconds> duration = {};
};

struct LoadResult {
  LoadReport report;
  ExitStatus first_failure = ExitStatus::kSuccess;
  absl::Status error;      // If the stream broke.
  bool cut_short = false;  // By `stop`, or because the last calls took too long.
};

// Returns when the plan is done or `stop` rings. An error means that there is nothing to report.
absl::StatusOr<LoadResult> RunLoad(const Client& client, const LoadPlan& plan, const Bell& stop);

}  // namespace luad::client
