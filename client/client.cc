#include "client/client.h"

#include <grpcpp/client_context.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>
#include <grpcpp/support/channel_arguments.h>

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/cord.h"
#include "client/address.h"
#include "luad/v1/luad.grpc.pb.h"

namespace luad::client {
namespace {

constexpr absl::string_view kRpcErrorMark = "luad.client/rpc";

constexpr int kConnectTimeoutMs = 5'000;
// The daemon ends a connection that pings more often than every 10 s.
constexpr int kPingIntervalMs = 30'000;
// While no thread is in a call, as when standard output is full, gRPC reads only every 5 s.
constexpr int kPingTimeoutMs = 20'000;

grpc::ChannelArguments ChannelArgumentsFor(const std::string& address) {
  grpc::ChannelArguments arguments;
  // The daemon bounds its replies, and its operator may have raised those bounds.
  arguments.SetMaxReceiveMessageSize(-1);
  // Despite its name, this is how long one attempt to connect may take.
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, kConnectTimeoutMs);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, kPingIntervalMs);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, kPingTimeoutMs);
  // A script may wait in silence for days.
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  // No call is safe to repeat, so there is no use in keeping requests for that.
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  // Otherwise all Clients of a process would share one connection.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // gRPC would send even loopback traffic, token included, to `http_proxy`.
  if (IsLocalAddress(address)) arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  return arguments;
}

absl::Status FromGrpc(const grpc::Status& status) {
  if (status.ok()) return absl::OkStatus();
  absl::Status error(static_cast<absl::StatusCode>(status.error_code()), status.error_message());
  error.SetPayload(kRpcErrorMark, absl::Cord());
  return error;
}

template <typename Request, typename Response>
class GrpcStream final : public Stream<Request, Response> {
 public:
  using Call = std::unique_ptr<grpc::ClientReaderWriter<Request, Response>>;

  explicit GrpcStream(absl::FunctionRef<Call(grpc::ClientContext&)> open) : call_(open(context_)) {}
  GrpcStream(const GrpcStream&) = delete;
  GrpcStream& operator=(const GrpcStream&) = delete;
  ~GrpcStream() override { context_.TryCancel(); }

  bool Write(const Request& request) override { return call_->Write(request); }
  void CloseWrites() override { call_->WritesDone(); }
  bool Read(Response& response) override { return call_->Read(&response); }
  void Cancel() override { context_.TryCancel(); }
  absl::Status Finish() override { return FromGrpc(call_->Finish()); }

 private:
  grpc::ClientContext context_;
  const Call call_;
};

}  // namespace

class Client::Connection {
 public:
  using Stub = v1::Luad::Stub;

  Connection(const std::string& address, const std::string& token)
      : stub_(grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(),
                                        ChannelArgumentsFor(address))),
        authorization_(token.empty() ? "" : "Bearer " + token) {}

  template <typename Request, typename Response>
  absl::StatusOr<Response> Call(grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&,
                                                             Response*),
                                const Request& request) {
    grpc::ClientContext context;
    Authorize(context);
    Response response;
    const grpc::Status status = (stub_.*method)(&context, request, &response);
    if (!status.ok()) return FromGrpc(status);
    return response;
  }

  // For the calls whose last event, if they have one, is `finished`.
  template <typename Request, typename Event>
  absl::Status Follow(std::unique_ptr<grpc::ClientReader<Event>> (Stub::*method)(
                          grpc::ClientContext*, const Request&),
                      const Request& request,
                      absl::FunctionRef<absl::Status(const Event&)> on_event,
                      absl::Time deadline = absl::InfiniteFuture()) {
    grpc::ClientContext context;
    context.set_deadline(absl::ToChronoTime(deadline));
    Authorize(context);
    const auto stream = (stub_.*method)(&context, request);
    absl::Status handled;
    bool finished = false;
    Event event;
    // Finish needs the stream read to its end, also after a cancellation.
    while (stream->Read(&event)) {
      if (!handled.ok()) continue;
      finished = event.has_finished();
      handled = on_event(event);
      if (!handled.ok()) context.TryCancel();
    }
    const grpc::Status status = stream->Finish();
    // Once the outcome is here, losing the connection changes nothing.
    return finished || !handled.ok() ? handled : FromGrpc(status);
  }

  template <typename Request, typename Response>
  std::unique_ptr<Stream<Request, Response>> Open(
      std::unique_ptr<grpc::ClientReaderWriter<Request, Response>> (Stub::*method)(
          grpc::ClientContext*)) {
    return std::make_unique<GrpcStream<Request, Response>>([&](grpc::ClientContext& context) {
      Authorize(context);
      return (stub_.*method)(&context);
    });
  }

 private:
  void Authorize(grpc::ClientContext& context) const {
    if (!authorization_.empty()) context.AddMetadata("authorization", authorization_);
  }

  Stub stub_;
  const std::string authorization_;
};

absl::StatusOr<std::unique_ptr<Client>> Client::Create(const ClientOptions& options) {
  const absl::StatusOr<std::string> address = NormalizeAddress(options.address);
  if (!address.ok()) return address.status();
  // gRPC aborts the process on a header that it cannot send.
  if (!std::all_of(options.token.begin(), options.token.end(), absl::ascii_isprint)) {
    return absl::InvalidArgumentError("a token must be one line of printable ASCII");
  }
  return std::unique_ptr<Client>(new Client(std::make_unique<Connection>(*address, options.token)));
}

Client::Client(std::unique_ptr<Connection> connection) : connection_(std::move(connection)) {}

Client::~Client() = default;

absl::StatusOr<v1::EvalResponse> Client::Eval(const v1::ScriptRequest& request) const {
  return connection_->Call(&Connection::Stub::Eval, request);
}

absl::Status Client::Run(const v1::ScriptRequest& request, EventHandler on_event) const {
  bool finished = false;
  const auto note_the_end = [&](const v1::RunResponse& event) {
    finished = event.has_finished();
    return on_event(event);
  };
  absl::Status status =
      connection_->Follow(&Connection::Stub::Run, request, EventHandler(note_the_end));
  if (finished || !status.ok()) return status;
  return FromGrpc({grpc::StatusCode::INTERNAL, "the stream ended before the script did"});
}

absl::StatusOr<v1::CheckResponse> Client::Check(const v1::ScriptRequest& request) const {
  return connection_->Call(&Connection::Stub::Check, request);
}

absl::Status Client::Send(const v1::SendRequest& request) const {
  return connection_->Call(&Connection::Stub::Send, request).status();
}

absl::StatusOr<v1::ReceiveResponse> Client::Receive(const v1::ReceiveRequest& request) const {
  return connection_->Call(&Connection::Stub::Receive, request);
}

absl::StatusOr<v1::DeployResponse> Client::Deploy(const v1::DeployRequest& request) const {
  return connection_->Call(&Connection::Stub::Deploy, request);
}

absl::Status Client::Undeploy(const v1::UndeployRequest& request) const {
  return connection_->Call(&Connection::Stub::Undeploy, request).status();
}

absl::StatusOr<v1::ListServicesResponse> Client::ListServices(
    const v1::ListServicesRequest& request) const {
  return connection_->Call(&Connection::Stub::ListServices, request);
}

absl::StatusOr<v1::CallResponse> Client::Call(const v1::CallRequest& request) const {
  return connection_->Call(&Connection::Stub::Call, request);
}

std::unique_ptr<CallStream> Client::OpenCallStream() const {
  return connection_->Open(&Connection::Stub::CallStream);
}

absl::StatusOr<v1::SubmitResponse> Client::Submit(const v1::ScriptRequest& request) const {
  return connection_->Call(&Connection::Stub::Submit, request);
}

absl::StatusOr<v1::Job> Client::Get(const v1::GetRequest& request) const {
  return connection_->Call(&Connection::Stub::Get, request);
}

absl::StatusOr<v1::Job> Client::Wait(const v1::WaitRequest& request) const {
  return connection_->Call(&Connection::Stub::Wait, request);
}

absl::Status Client::Watch(const v1::WatchRequest& request, WatchHandler on_event,
                           absl::Time deadline) const {
  return connection_->Follow(&Connection::Stub::Watch, request, on_event, deadline);
}

absl::StatusOr<v1::CancelResponse> Client::Cancel(const v1::CancelRequest& request) const {
  return connection_->Call(&Connection::Stub::Cancel, request);
}

absl::StatusOr<v1::ListResponse> Client::List(const v1::ListRequest& request) const {
  return connection_->Call(&Connection::Stub::List, request);
}

absl::StatusOr<v1::InspectResponse> Client::Inspect(const v1::InspectRequest& request) const {
  return connection_->Call(&Connection::Stub::Inspect, request);
}

std::unique_ptr<ReplStream> Client::OpenRepl() const {
  return connection_->Open(&Connection::Stub::Repl);
}

bool IsRpcError(const absl::Status& status) { return status.GetPayload(kRpcErrorMark).has_value(); }

}  // namespace luad::client
