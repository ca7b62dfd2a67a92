#include "client/call_failure.h"

#include <string>

#include "absl/strings/ascii.h"
#include "client/client.h"

namespace luad::client {

std::unique_ptr<CallFailure> FailureOf(const absl::Status& error) {
  auto failure = std::make_unique<CallFailure>();
  const std::string message(error.message());
  const bool sent = IsRpcError(error) || absl::IsDataLoss(error);
  failure->error.set_kind(sent ? absl::AsciiStrToLower(absl::StatusCodeToString(error.code()))
                               : "input");
  failure->error.set_message_bytes(sent ? DescribeRefusal(error.code(), message) : message);
  failure->exit_status = ExitStatusOf(error);
  return failure;
}

std::unique_ptr<CallFailure> FailureOf(const v1::CallResponse& answer) {
  if (answer.has_refusal()) return FailureOf(StatusOf(answer.refusal()));
  if (!answer.has_error()) return nullptr;
  return std::make_unique<CallFailure>(CallFailure{answer.error(), ExitStatusOfReply(answer)});
}

}  // namespace luad::client
