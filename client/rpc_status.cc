#include "client/rpc_status.h"

#include "absl/strings/cord.h"
#include "client/client.h"

namespace luad::client {
namespace {

constexpr absl::string_view kRpcErrorMark = "luad.client/rpc";
constexpr absl::string_view kUnreachableMark = "luad.client/unreachable";

}  // namespace

absl::Status FromGrpc(const grpc::Status& status) {
  if (status.ok()) return absl::OkStatus();
  absl::Status error(static_cast<absl::StatusCode>(status.error_code()), status.error_message());
  error.SetPayload(kRpcErrorMark, absl::Cord());
  return error;
}

absl::Status FromGrpc(const grpc::Status& status, grpc::Channel& channel) {
  absl::Status error = FromGrpc(status);
  if (!absl::IsUnavailable(error)) return error;
  // A channel that has lost its connection is idle.
  const grpc_connectivity_state state = channel.GetState(/*try_to_connect=*/false);
  return state == GRPC_CHANNEL_READY || state == GRPC_CHANNEL_IDLE ? error : AsUnreachable(error);
}

absl::Status StatusOf(const v1::CallResponse::Refusal& refusal) {
  return FromGrpc({static_cast<grpc::StatusCode>(refusal.code()), refusal.message()});
}

bool IsRpcError(const absl::Status& status) { return status.GetPayload(kRpcErrorMark).has_value(); }

bool IsUnreachable(const absl::Status& status) {
  return status.GetPayload(kUnreachableMark).has_value();
}

absl::Status AsUnreachable(absl::Status status) {
  status.SetPayload(kUnreachableMark, absl::Cord());
  return status;
}

}  // namespace luad::client
