#include "tests/e2e/rpc_call.h"

#include <grpcpp/client_context.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>
#include <grpcpp/support/byte_buffer.h>
#include <grpcpp/support/sync_stream.h>

#include "absl/synchronization/mutex.h"
#include "luad/limits.h"

namespace luad::test {

struct RpcCall::State {
  std::string path;
  std::shared_ptr<grpc::Channel> channel;
  grpc::ClientContext context;
  std::unique_ptr<grpc::ClientReaderWriter<grpc::ByteBuffer, grpc::ByteBuffer>> stream;
};

namespace {

std::shared_ptr<grpc::Channel> Connect(const std::string& address, const CallOptions& options) {
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetMaxReceiveMessageSize(32 * kMiB);
  constexpr std::string_view kTls = "tls://";
  const bool tls = address.starts_with(kTls);
  return grpc::CreateCustomChannel(
      address.substr(tls ? kTls.size() : 0),
      tls ? grpc::SslCredentials({options.authority, options.key, options.certificate})
          : grpc::InsecureChannelCredentials(),
      arguments);
}

}  // namespace

RpcCall::RpcCall(const std::string& address, const std::string& method, const CallOptions& options)
    : state_(std::make_unique<State>()) {
  SharedConnection own;
  SharedConnection& connection = options.connection ? *options.connection : own;
  if (!connection.channel) connection.channel = Connect(address, options);
  state_->channel = std::static_pointer_cast<grpc::Channel>(connection.channel);

  state_->context.set_deadline(std::chrono::system_clock::now() + options.deadline);
  if (!options.authorization.empty()) {
    state_->context.AddMetadata("authorization", options.authorization);
  }
  for (const auto& [name, value] : options.headers) state_->context.AddMetadata(name, value);
  // On the wire, every kind of call is a two-way stream.
  state_->path = "/" + method;
  using Factory = grpc::internal::ClientReaderWriterFactory<grpc::ByteBuffer, grpc::ByteBuffer>;
  state_->stream.reset(Factory::Create(
      state_->channel.get(), {state_->path.c_str(), grpc::internal::RpcMethod::BIDI_STREAMING},
      &state_->context));
}

RpcCall::RpcCall(RpcCall&& other) noexcept = default;

RpcCall::~RpcCall() {
  if (state_) Cancel();
}

void RpcCall::Write(const std::string& message) {
  const grpc::Slice slice(message);
  state_->stream->Write(grpc::ByteBuffer(&slice, 1));
}

void RpcCall::EndWrites() { state_->stream->WritesDone(); }

std::optional<std::string> RpcCall::Read() {
  grpc::ByteBuffer bytes;
  grpc::Slice slice;
  if (!state_->stream->Read(&bytes) || !bytes.DumpToSingleSlice(&slice).ok()) return std::nullopt;
  return std::string(slice.begin(), slice.end());
}

void RpcCall::Cancel() { state_->context.TryCancel(); }

absl::Status RpcCall::Finish() {
  while (Read()) {
  }
  const grpc::Status status = state_->stream->Finish();
  return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
}

}  // namespace luad::test
