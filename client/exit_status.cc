#include "client/exit_status.h"

#include "client/client.h"

namespace luad::client {

ExitStatus ExitStatusOfKind(std::string_view kind) {
  const bool stopped = kind == "cpu" || kind == "memory" || kind == "timeout" ||
                       kind == "cancelled" || kind == "interrupted";
  return stopped ? ExitStatus::kStopped : ExitStatus::kFailed;
}

ExitStatus ExitStatusOfRefusal(absl::StatusCode code) {
  const bool stopped =
      code == absl::StatusCode::kCancelled || code == absl::StatusCode::kDeadlineExceeded;
  return stopped ? ExitStatus::kStopped : ExitStatus::kDaemon;
}

std::string DescribeRefusal(absl::StatusCode code, const std::string& message) {
  if (message.empty()) return absl::StatusCodeToString(code);
  if (code == absl::StatusCode::kPermissionDenied) return "permission denied: " + message;
  if (code == absl::StatusCode::kResourceExhausted) return "over a limit of the daemon: " + message;
  return message;
}

ExitStatus ExitStatusOf(const absl::Status& error) {
  if (absl::IsResourceExhausted(error) && !IsRpcError(error)) return ExitStatus::kStopped;
  const ExitStatus status = ExitStatusOfRefusal(error.code());
  const bool users_mistake =
      status == ExitStatus::kDaemon && !IsRpcError(error) && !absl::IsDataLoss(error);
  return users_mistake ? ExitStatus::kUsage : status;
}

}  // namespace luad::client
