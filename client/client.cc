#include "client/client.h"

#include <fmt/core.h>
#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>
#include <grpcpp/support/channel_arguments.h>

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <utility>

#include "absl/strings/ascii.h"
#include "client/address.h"
#include "client/async_call_stream.h"
#include "client/rpc_status.h"
#include "luad/v1/luad.grpc.pb.h"

namespace luad::client {
namespace {

constexpr int kConnectTimeoutMs = 5'000;
// The daemon ends a connection that pings more often than every 10 s.
constexpr int kPingIntervalMs = 30'000;
// While no thread is in a call, as when standard output is full, gRPC reads only every 5 s.
constexpr int kPingTimeoutMs = 20'000;

// What the daemon starts on one stream without a long wait for the calls ahead to end.
constexpr BatchLimits kSharedStreamLimits = {.calls = 256, .bytes = size_t{8} << 20};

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

std::shared_ptr<grpc::Channel> MakeChannel(const ClientOptions& options) {
  grpc::ChannelArguments arguments = ChannelArgumentsFor(options.address);
  std::shared_ptr<grpc::ChannelCredentials> credentials = grpc::InsecureChannelCredentials();
  if (const std::optional<TlsOptions>& tls = options.tls) {
    credentials = grpc::SslCredentials({tls->authorities, tls->key, tls->certificate});
    if (!tls->server_name.empty()) arguments.SetSslTargetNameOverride(tls->server_name);
  }
  // gRPC would take a host called "dns" or "ipv4" for a scheme.
  const std::string target =
      IsUnixAddress(options.address) ? options.address : "dns:///" + options.address;
  return grpc::CreateCustomChannel(target, credentials, arguments);
}

template <typename Request, typename Response>
class GrpcStream final : public Stream<Request, Response> {
 public:
  using Call = std::unique_ptr<grpc::ClientReaderWriter<Request, Response>>;

  GrpcStream(grpc::Channel& channel, absl::FunctionRef<Call(grpc::ClientContext&)> open)
      : channel_(channel), call_(open(context_)) {}
  GrpcStream(const GrpcStream&) = delete;
  GrpcStream& operator=(const GrpcStream&) = delete;
  ~GrpcStream() override { context_.TryCancel(); }

  bool Write(const Request& request) override { return call_->Write(request); }
  void CloseWrites() override { call_->WritesDone(); }
  bool Read(Response& response) override { return call_->Read(&response); }
  void Cancel() override { context_.TryCancel(); }
  absl::Status Finish() override { return FromGrpc(call_->Finish(), channel_); }

 private:
  grpc::Channel& channel_;
  grpc::ClientContext context_;
  const Call call_;
};

// Hands a batcher's answer to the thread that waits for it, in the form of the unary Call's.
class AwaitedAnswer {
 public:
  void Set(const absl::StatusOr<v1::CallResponse*>& answer) {
    const std::lock_guard lock(mutex_);
    if (!answer.ok()) {
      result_ = answer.status();
    } else if ((*answer)->has_refusal()) {
      result_ = StatusOf((*answer)->refusal());
    } else {
      result_ = std::move(**answer);
    }
    set_.notify_one();  // Under the lock, as the waiter then destroys this object.
  }

  absl::StatusOr<v1::CallResponse> Take() {
    std::unique_lock lock(mutex_);
    set_.wait(lock, [this] { return result_.has_value(); });
    return *std::move(result_);
  }

 private:
  std::mutex mutex_;
  std::condition_variable set_;
  std::optional<absl::StatusOr<v1::CallResponse>> result_;
};

}  // namespace

class Client::Connection {
 public:
  using Stub = v1::Luad::Stub;

  // The address has no scheme, and `tls` is set if TLS is to be used.
  explicit Connection(ClientOptions options)
      : options_(std::move(options)),
        channel_(MakeChannel(options_)),
        stub_(channel_),
        authorization_(options_.token.empty() ? "" : "Bearer " + options_.token) {}

  [[nodiscard]] const ClientOptions& options() const { return options_; }

  template <typename Request, typename Response>
  absl::StatusOr<Response> Call(grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&,
                                                             Response*),
                                const Request& request) {
    grpc::ClientContext context;
    Authorize(context);
    Response response;
    const grpc::Status status = (stub_.*method)(&context, request, &response);
    if (!status.ok()) return FromGrpc(status, *channel_);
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
    return finished || !handled.ok() ? handled : FromGrpc(status, *channel_);
  }

  template <typename Request, typename Response>
  std::unique_ptr<Stream<Request, Response>> Open(
      std::unique_ptr<grpc::ClientReaderWriter<Request, Response>> (Stub::*method)(
          grpc::ClientContext*)) {
    return std::make_unique<GrpcStream<Request, Response>>(*channel_,
                                                           [&](grpc::ClientContext& context) {
                                                             Authorize(context);
                                                             return (stub_.*method)(&context);
                                                           });
  }

  std::unique_ptr<CallBatcher> NewCallBatcher(const BatchLimits& limits) {
    const auto open = [this] {
      return std::make_shared<AsyncCallStream>(
          *channel_, stub_, [this](grpc::ClientContext& context) { Authorize(context); });
    };
    return std::make_unique<CallBatcher>(open, limits);
  }

 private:
  void Authorize(grpc::ClientContext& context) const {
    if (!authorization_.empty()) context.AddMetadata("authorization", authorization_);
    if (!options_.name_space.empty()) context.AddMetadata("luad-namespace", options_.name_space);
  }

  const ClientOptions options_;
  const std::shared_ptr<grpc::Channel> channel_;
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
  if (!std::all_of(options.name_space.begin(), options.name_space.end(), absl::ascii_isgraph)) {
    return absl::InvalidArgumentError(
        fmt::format("'{}' is not the name of a namespace", options.name_space));
  }
  const absl::StatusOr<bool> tls = NeedsTls(*address, options.tls.has_value(), options.plaintext);
  if (!tls.ok()) return tls.status();

  ClientOptions settled = options;
  settled.address = PlaceOf(*address);
  if (*tls) {
    settled.tls = options.tls.value_or(TlsOptions());
    if (absl::Status status = CheckTlsOptions(*settled.tls); !status.ok()) return status;
  }
  return std::unique_ptr<Client>(new Client(std::make_unique<Connection>(std::move(settled))));
}

Client::Client(std::unique_ptr<Connection> connection)
    : connection_(std::move(connection)), batcher_(NewCallBatcher(kSharedStreamLimits)) {}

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
  AwaitedAnswer awaited;
  if (batcher_->TrySubmit(request, [&awaited](const auto& answer) { awaited.Set(answer); })) {
    return awaited.Take();
  }
  // In an RPC of its own, a call can neither wait for other threads' calls nor break their stream.
  return connection_->Call(&Connection::Stub::Call, request);
}

std::unique_ptr<CallBatcher> Client::NewCallBatcher(const BatchLimits& limits) const {
  return connection_->NewCallBatcher(limits);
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

absl::StatusOr<v1::CreateTokenResponse> Client::CreateToken(
    const v1::CreateTokenRequest& request) const {
  return connection_->Call(&Connection::Stub::CreateToken, request);
}

absl::StatusOr<v1::ListTokensResponse> Client::ListTokens(
    const v1::ListTokensRequest& request) const {
  return connection_->Call(&Connection::Stub::ListTokens, request);
}

absl::Status Client::RevokeToken(const v1::RevokeTokenRequest& request) const {
  return connection_->Call(&Connection::Stub::RevokeToken, request).status();
}

std::optional<TlsFault> Client::Diagnose() const {
  const ClientOptions& options = connection_->options();
  if (IsUnixAddress(options.address)) return std::nullopt;
  return FindTlsFault(options.address, options.tls ? &*options.tls : nullptr);
}

}  // namespace luad::client
