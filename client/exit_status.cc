#include "client/exit_status.h"

#include "client/client.h"

namespace luad::client {

ExitStatus ExitStatusOfKind(std::string_view kind) {
  const bool stopped = kind == "cpu" || kind == "memory" || kind == "timeout" ||
                       kind == "cancelled" || kind == "interrupted";
  return stopped ? ExitStatus::kStopped : ExitStatus::kFailed;
}

ExitStatus ExitStatusOf(const absl::Status& error) {
  switch (error.code()) {
    case absl::StatusCode::kCancelled:
    case absl::StatusCode::kDeadlineExceeded:
    case absl::StatusCode::kResourceExhausted:
      return ExitStatus::kStopped;
    case absl::StatusCode::kDataLoss:
      return ExitStatus::kDaemon;
    default:
      return IsRpcError(error) ? ExitStatus::kDaemon : ExitStatus::kUsage;
  }
}

}  // namespace luad::client
