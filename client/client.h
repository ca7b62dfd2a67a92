// A connection to a daemon, in terms of the API's messages. This header needs none of gRPC's.

#pragma once

#include <memory>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "client/call_batcher.h"
#include "client/tls.h"
#include "luad/v1/luad.pb.h"

namespace luad::client {

struct ClientOptions {
  std::string address;          // HOST:PORT, tls://HOST:PORT or unix:PATH.
  std::string token;            // Empty for a daemon that asks for none.
  std::string name_space = {};  // Empty for the token's own.
  // Without it, an address with tls:// or on another machine has TLS with the system's authorities.
  std::optional<TlsOptions> tls = {};
  bool plaintext = false;  // Sends everything unencrypted, the token too, even to another machine.
};

// An open call on which both sides write. One thread may write while another reads. It must not
// outlive its Client, and destroying it before Finish cancels it.
template <typename Request, typename Response>
class Stream {
 public:
  virtual ~Stream() = default;

  // Waits while the daemon takes no more. False once the call has ended: see Finish for why.
  virtual bool Write(const Request& request) = 0;
  // Tells the daemon that nothing more will be written.
  virtual void CloseWrites() = 0;
  // Waits for the next message. False when there will be none.
  virtual bool Read(Response& response) = 0;
  // Makes Read and Write return. Any thread may call it.
  virtual void Cancel() = 0;
  // How the call ended. Call it once, after Read has returned false and all writing has ended.
  virtual absl::Status Finish() = 0;
};

using CallStream = Stream<v1::CallStreamRequest, v1::CallStreamResponse>;
using ReplStream = Stream<v1::ReplRequest, v1::ReplResponse>;

// Any number of threads may call a Client at once, and share its one connection. Every call blocks
// until the daemon has answered; with no daemon it is UNAVAILABLE within a few seconds. A script
// that fails is not a failed call: see `error` in the reply.
class Client {
 public:
  using EventHandler = absl::FunctionRef<absl::Status(const v1::RunResponse&)>;
  using WatchHandler = absl::FunctionRef<absl::Status(const v1::WatchResponse&)>;

  // Checks the options. The first call connects.
  static absl::StatusOr<std::unique_ptr<Client>> Create(const ClientOptions& options);

  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client();

  [[nodiscard]] absl::StatusOr<v1::EvalResponse> Eval(const v1::ScriptRequest& request) const;

  // Gives each event to `on_event` on the calling thread; after OK, the last one was `finished`. An
  // error from `on_event` cancels the script and is returned.
  [[nodiscard]] absl::Status Run(const v1::ScriptRequest& request, EventHandler on_event) const;

  [[nodiscard]] absl::StatusOr<v1::CheckResponse> Check(const v1::ScriptRequest& request) const;
  [[nodiscard]] absl::Status Send(const v1::SendRequest& request) const;
  [[nodiscard]] absl::StatusOr<v1::ReceiveResponse> Receive(
      const v1::ReceiveRequest& request) const;

  [[nodiscard]] absl::StatusOr<v1::DeployResponse> Deploy(const v1::DeployRequest& request) const;
  [[nodiscard]] absl::Status Undeploy(const v1::UndeployRequest& request) const;
  [[nodiscard]] absl::StatusOr<v1::ListServicesResponse> ListServices(
      const v1::ListServicesRequest& request) const;
  // Calls from several threads share the messages of one stream, which the first of them opens. A
  // refusal is a status.
  [[nodiscard]] absl::StatusOr<v1::CallResponse> Call(const v1::CallRequest& request) const;
  // For many calls in flight without a thread for each. It has a stream of its own, and must not
  // outlive this Client.
  [[nodiscard]] std::unique_ptr<CallBatcher> NewCallBatcher(const BatchLimits& limits = {}) const;
  // The daemon stops taking calls while their answers go unread, so read on another thread or bound
  // the calls in flight.
  [[nodiscard]] std::unique_ptr<CallStream> OpenCallStream() const;

  [[nodiscard]] absl::StatusOr<v1::SubmitResponse> Submit(const v1::ScriptRequest& request) const;
  [[nodiscard]] absl::StatusOr<v1::Job> Get(const v1::GetRequest& request) const;
  [[nodiscard]] absl::StatusOr<v1::Job> Wait(const v1::WaitRequest& request) const;
  // Gives each event to `on_event` on the calling thread. An error from `on_event` ends the call,
  // but not the job, and is returned.
  [[nodiscard]] absl::Status Watch(const v1::WatchRequest& request, WatchHandler on_event,
                                   absl::Time deadline = absl::InfiniteFuture()) const;
  [[nodiscard]] absl::StatusOr<v1::CancelResponse> Cancel(const v1::CancelRequest& request) const;
  [[nodiscard]] absl::StatusOr<v1::ListResponse> List(const v1::ListRequest& request) const;
  [[nodiscard]] absl::StatusOr<v1::InspectResponse> Inspect(
      const v1::InspectRequest& request) const;

  [[nodiscard]] std::unique_ptr<ReplStream> OpenRepl() const;

  [[nodiscard]] absl::StatusOr<v1::CreateTokenResponse> CreateToken(
      const v1::CreateTokenRequest& request) const;
  [[nodiscard]] absl::StatusOr<v1::ListTokensResponse> ListTokens(
      const v1::ListTokensRequest& request) const;
  [[nodiscard]] absl::Status RevokeToken(const v1::RevokeTokenRequest& request) const;

  // For a call that IsUnreachable: whether TLS is the reason. See FindTlsFault.
  [[nodiscard]] std::optional<TlsFault> Diagnose() const;

 private:
  class Connection;

  explicit Client(std::unique_ptr<Connection> connection);

  std::unique_ptr<Connection> connection_;
  std::unique_ptr<CallBatcher> batcher_;  // For Call.
};

// The status with which Call ends for this refusal.
absl::Status StatusOf(const v1::CallResponse::Refusal& refusal);

// Whether `status` is how an RPC ended, as opposed to an error on this side.
bool IsRpcError(const absl::Status& status);

// Whether an RPC is UNAVAILABLE because no connection could be made. Otherwise that code means
// that the connection was lost, or that the daemon itself said so, as it does while it stops.
bool IsUnreachable(const absl::Status& status);
absl::Status AsUnreachable(absl::Status status);

}  // namespace luad::client
