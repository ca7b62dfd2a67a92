// A connection to a daemon, in terms of the API's messages. This header needs none of gRPC's.

#pragma once

#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "luad/v1/luad.pb.h"

namespace luad::client {

struct ClientOptions {
  std::string address;  // HOST:PORT or unix:PATH.
  std::string token;    // Empty for a daemon that asks for none.
};

// Any number of threads may call a Client at once, and share its one connection. Every call blocks
// until the daemon has answered; with no daemon it is UNAVAILABLE within a few seconds. A script
// that fails is not a failed call: see `error` in the reply.
class Client {
 public:
  using EventHandler = absl::FunctionRef<absl::Status(const v1::RunResponse&)>;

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

 private:
  class Connection;

  explicit Client(std::unique_ptr<Connection> connection);

  std::unique_ptr<Connection> connection_;
};

// Whether `status` is how an RPC ended, as opposed to an error on this side.
bool IsRpcError(const absl::Status& status);

}  // namespace luad::client
