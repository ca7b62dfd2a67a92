// The daemon's API as tests call it. Messages are written in JSON, as grpcurl's users write them.

#pragma once

#include <gmock/gmock.h>

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "luad/v1/luad.pb.h"
#include "tests/e2e/rpc_call.h"
#include "tests/support/daemon.h"

namespace luad::test {

using Code = absl::StatusCode;

// Both throw on what does not parse.
void ParseJson(const std::string& json, google::protobuf::Message& message);
void ParseBytes(const std::string& bytes, google::protobuf::Message& message);

template <typename Message>
Message FromJson(const std::string& json) {
  Message message;
  ParseJson(json, message);
  return message;
}

// Whether `message`, apart from any `usage` and `time`, is the one that `json` describes.
testing::AssertionResult Is(const google::protobuf::Message& message, const std::string& json);

// Whether `status` has `code` and its message holds `text`.
testing::AssertionResult Fails(const absl::Status& status, Code code, const std::string& text);

template <typename T>
testing::AssertionResult Fails(const absl::StatusOr<T>& reply, Code code, const std::string& text) {
  return Fails(reply.status(), code, text);
}

// A request for `source`, with the other fields from `json`.
v1::ScriptRequest Script(const std::string& source, const std::string& json = "{}");

// Throws if the stream has ended.
template <typename Reply>
Reply Next(RpcCall& call) {
  Reply reply;
  ParseBytes(call.Read().value(), reply);
  return reply;
}

// The end of a unary call.
template <typename Reply>
absl::StatusOr<Reply> Await(RpcCall call) {
  const std::optional<std::string> bytes = call.Read();
  if (absl::Status status = call.Finish(); !status.ok()) return status;
  Reply reply;
  ParseBytes(bytes.value(), reply);
  return reply;
}

// Throws unless `status` is OK.
void Require(const absl::Status& status);

template <typename T>
T Must(absl::StatusOr<T> reply) {
  Require(reply.status());
  return *std::move(reply);
}

// The remaining events of a stream. Throws unless it ends with OK.
template <typename Event = v1::RunResponse>
std::vector<Event> Events(RpcCall call) {
  std::vector<Event> events;
  while (const auto bytes = call.Read()) ParseBytes(*bytes, events.emplace_back());
  Require(call.Finish());
  return events;
}

// The output among `events`, with each log line as "[level] text\n".
std::string TextOf(const std::vector<v1::WatchResponse>& events);

// A version of a service, with the other fields from `json`.
v1::DeployRequest Version(const std::string& name, const std::string& source,
                          const std::string& json = "{}");

// A call, with the other fields from `json`.
v1::CallRequest CallOf(const std::string& service, const std::string& function,
                       const std::string& json = "{}");

// A request that has an `id`, with the other fields from `json`.
template <typename Request>
Request About(const std::string& id, const std::string& json = "{}") {
  auto request = FromJson<Request>(json);
  request.set_id(id);
  return request;
}

// A private daemon and its methods.
class Api : public Daemon {
 public:
  using Daemon::Daemon;

  // Makes later calls with `secret`, or with the daemon's own token, and with `name_space` as the
  // header `luad-namespace`.
  Api& As(std::string secret, std::optional<std::string> name_space = {});
  Api& AsOwner(std::optional<std::string> name_space = {});
  // Makes later calls share a connection, which they otherwise do not.
  void OnOneConnection() { connection_ = std::make_shared<SharedConnection>(); }

  // Opens a method of luad.v1.Luad, with the daemon's own token unless As has named another.
  [[nodiscard]] RpcCall Open(const std::string& method,
                             std::chrono::milliseconds deadline = kPatience) const;
  // The same, and sends its one request.
  [[nodiscard]] RpcCall Start(const std::string& method, const std::string& request,
                              std::chrono::milliseconds deadline = kPatience) const;
  [[nodiscard]] RpcCall Start(const std::string& method, const google::protobuf::Message& request,
                              std::chrono::milliseconds deadline = kPatience) const;

  [[nodiscard]] absl::StatusOr<v1::EvalResponse> TryEval(const v1::ScriptRequest& request) const;
  // Throws if the request is refused.
  [[nodiscard]] v1::EvalResponse Eval(const std::string& source,
                                      const std::string& json = "{}") const;
  [[nodiscard]] std::vector<v1::RunResponse> Run(const std::string& source,
                                                 const std::string& json = "{}") const;
  [[nodiscard]] absl::Status Send(const v1::SendRequest& request) const;
  [[nodiscard]] absl::Status Send(const std::string& json) const;
  [[nodiscard]] absl::StatusOr<v1::ReceiveResponse> Receive(const std::string& json) const;

  // Waits for the next value on a named channel, and sends `true` on one.
  void AwaitSignal(const std::string& channel) const;
  void Signal(const std::string& channel) const;

  [[nodiscard]] absl::StatusOr<v1::DeployResponse> TryDeploy(
      const v1::DeployRequest& request) const;
  // Throws unless the version loads.
  v1::Service Deploy(const std::string& name, const std::string& source,
                     const std::string& json = "{}") const;
  [[nodiscard]] absl::Status Undeploy(const std::string& name) const;
  [[nodiscard]] v1::ListServicesResponse ListServices(const std::string& json = "{}") const;
  [[nodiscard]] absl::StatusOr<v1::CallResponse> Call(const std::string& service,
                                                      const std::string& function,
                                                      const std::string& json = "{}") const;

  [[nodiscard]] absl::StatusOr<std::string> TrySubmit(const v1::ScriptRequest& request) const;
  // Gives the job's id, or throws.
  std::string Submit(const std::string& source, const std::string& json = "{}") const;
  [[nodiscard]] absl::StatusOr<v1::Job> Get(const std::string& id,
                                            const std::string& json = "{}") const;
  [[nodiscard]] absl::StatusOr<v1::Job> Wait(const std::string& id,
                                             const std::string& json = "{}") const;
  [[nodiscard]] std::vector<v1::WatchResponse> Watch(const std::string& id,
                                                     const std::string& json = "{}") const;
  // The text of what a job or a service has written so far.
  [[nodiscard]] std::string Logs(const std::string& id) const;
  // Gives the script's last state.
  [[nodiscard]] absl::StatusOr<std::string> Cancel(const std::string& id) const;
  [[nodiscard]] v1::ListResponse List(const std::string& json = "{}") const;
  [[nodiscard]] absl::StatusOr<v1::InspectResponse> Inspect(const std::string& id) const;

  [[nodiscard]] absl::StatusOr<v1::CreateTokenResponse> TryCreateToken(
      const std::string& role, const std::string& json = "{}") const;
  // Throws if the request is refused.
  v1::CreateTokenResponse CreateToken(const std::string& role,
                                      const std::string& json = "{}") const;
  [[nodiscard]] absl::StatusOr<v1::ListTokensResponse> ListTokens(
      const std::string& json = "{}") const;
  [[nodiscard]] absl::Status RevokeToken(const std::string& id) const;

  // Starts a script in `method` and returns once it runs. When it is stopped, it sends "closed" on
  // the channel "fate".
  [[nodiscard]] RpcCall StartWatched(const std::string& method, const std::string& source,
                                     std::chrono::milliseconds deadline = kPatience) const;

 private:
  std::optional<std::string> secret_;
  std::optional<std::string> name_space_;
  std::shared_ptr<SharedConnection> connection_;
};

}  // namespace luad::test
