#include "tests/e2e/api.h"

#include <google/protobuf/util/json_util.h>
#include <google/protobuf/util/message_differencer.h>

#include <memory>
#include <stdexcept>

namespace luad::test {

using google::protobuf::Message;

void Require(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}

void ParseJson(const std::string& json, Message& message) {
  const auto status = google::protobuf::util::JsonStringToMessage(json, &message);
  if (!status.ok()) throw std::runtime_error(status.ToString() + " in " + json);
}

void ParseBytes(const std::string& bytes, Message& message) {
  if (!message.ParseFromString(bytes)) throw std::runtime_error("the reply is unreadable");
}

testing::AssertionResult Is(const Message& message, const std::string& json) {
  const std::unique_ptr<Message> expected(message.New());
  ParseJson(json, *expected);
  std::string differences;
  {
    google::protobuf::util::MessageDifferencer differencer;
    for (const auto* type :
         {v1::EvalResponse::descriptor(), v1::RunResponse::Finished::descriptor()}) {
      differencer.IgnoreField(type->FindFieldByName("usage"));
    }
    differencer.IgnoreField(v1::WatchResponse::descriptor()->FindFieldByName("time"));
    differencer.ReportDifferencesToString(&differences);
    if (differencer.Compare(*expected, message)) return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << differences.substr(0, 2000);
}

testing::AssertionResult Fails(const absl::Status& status, Code code, const std::string& text) {
  if (status.code() == code && status.message().find(text) != std::string::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "got " << status;
}

v1::ScriptRequest Script(const std::string& source, const std::string& json) {
  auto request = FromJson<v1::ScriptRequest>(json);
  request.set_source(source);
  return request;
}

std::string TextOf(const std::vector<v1::WatchResponse>& events) {
  std::string text;
  for (const v1::WatchResponse& event : events) {
    text += event.output().text();
    if (event.has_log()) text += "[" + event.log().level() + "] " + event.log().text() + "\n";
  }
  return text;
}

v1::DeployRequest Version(const std::string& name, const std::string& source,
                          const std::string& json) {
  auto request = FromJson<v1::DeployRequest>(json);
  request.set_name(name);
  request.set_source(source);
  return request;
}

v1::CallRequest CallOf(const std::string& service, const std::string& function,
                       const std::string& json) {
  auto request = FromJson<v1::CallRequest>(json);
  request.set_service(service);
  request.set_function(function);
  return request;
}

Api& Api::As(std::string secret, std::optional<std::string> name_space) {
  secret_ = std::move(secret);
  name_space_ = std::move(name_space);
  return *this;
}

Api& Api::AsOwner(std::optional<std::string> name_space) {
  secret_.reset();
  name_space_ = std::move(name_space);
  return *this;
}

RpcCall Api::Open(const std::string& method, std::chrono::milliseconds deadline) const {
  const std::string secret = secret_.value_or(token());
  CallOptions options = {.authorization = secret.empty() ? "" : "Bearer " + secret,
                         .deadline = deadline,
                         .connection = connection_};
  if (name_space_) options.headers.emplace("luad-namespace", *name_space_);
  return {address(), "luad.v1.Luad/" + method, options};
}

RpcCall Api::Start(const std::string& method, const std::string& request,
                   std::chrono::milliseconds deadline) const {
  RpcCall call = Open(method, deadline);
  call.Write(request);
  call.EndWrites();
  return call;
}

RpcCall Api::Start(const std::string& method, const Message& request,
                   std::chrono::milliseconds deadline) const {
  return Start(method, request.SerializeAsString(), deadline);
}

absl::StatusOr<v1::EvalResponse> Api::TryEval(const v1::ScriptRequest& request) const {
  return Await<v1::EvalResponse>(Start("Eval", request));
}

v1::EvalResponse Api::Eval(const std::string& source, const std::string& json) const {
  return Must(TryEval(Script(source, json)));
}

std::vector<v1::RunResponse> Api::Run(const std::string& source, const std::string& json) const {
  return Events(Start("Run", Script(source, json)));
}

absl::Status Api::Send(const v1::SendRequest& request) const {
  return Await<v1::SendResponse>(Start("Send", request)).status();
}

absl::Status Api::Send(const std::string& json) const {
  return Send(FromJson<v1::SendRequest>(json));
}

absl::StatusOr<v1::ReceiveResponse> Api::Receive(const std::string& json) const {
  return Await<v1::ReceiveResponse>(Start("Receive", FromJson<v1::ReceiveRequest>(json)));
}

void Api::AwaitSignal(const std::string& channel) const {
  Must(Receive(R"({"channel": ")" + channel + "\"}"));
}

void Api::Signal(const std::string& channel) const {
  Require(Send(R"({"value": true, "channel": ")" + channel + "\"}"));
}

absl::StatusOr<v1::DeployResponse> Api::TryDeploy(const v1::DeployRequest& request) const {
  return Await<v1::DeployResponse>(Start("Deploy", request));
}

v1::Service Api::Deploy(const std::string& name, const std::string& source,
                        const std::string& json) const {
  const v1::DeployResponse reply = Must(TryDeploy(Version(name, source, json)));
  if (reply.has_error()) throw std::runtime_error(reply.error().message());
  return reply.service();
}

absl::Status Api::Undeploy(const std::string& name) const {
  v1::UndeployRequest request;
  request.set_name(name);
  return Start("Undeploy", request).Finish();
}

v1::ListServicesResponse Api::ListServices(const std::string& json) const {
  return Must(Await<v1::ListServicesResponse>(
      Start("ListServices", FromJson<v1::ListServicesRequest>(json))));
}

absl::StatusOr<v1::CallResponse> Api::Call(const std::string& service, const std::string& function,
                                           const std::string& json) const {
  return Await<v1::CallResponse>(Start("Call", CallOf(service, function, json)));
}

absl::StatusOr<std::string> Api::TrySubmit(const v1::ScriptRequest& request) const {
  const auto reply = Await<v1::SubmitResponse>(Start("Submit", request));
  if (!reply.ok()) return reply.status();
  return reply->id();
}

std::string Api::Submit(const std::string& source, const std::string& json) const {
  return Must(TrySubmit(Script(source, json)));
}

absl::StatusOr<v1::Job> Api::Get(const std::string& id, const std::string& json) const {
  return Await<v1::Job>(Start("Get", About<v1::GetRequest>(id, json)));
}

absl::StatusOr<v1::Job> Api::Wait(const std::string& id, const std::string& json) const {
  return Await<v1::Job>(Start("Wait", About<v1::WaitRequest>(id, json)));
}

std::vector<v1::WatchResponse> Api::Watch(const std::string& id, const std::string& json) const {
  return Events<v1::WatchResponse>(Start("Watch", About<v1::WatchRequest>(id, json)));
}

std::string Api::Logs(const std::string& id) const {
  return TextOf(Watch(id, R"({"noFollow": true})"));
}

absl::StatusOr<std::string> Api::Cancel(const std::string& id) const {
  const auto reply = Await<v1::CancelResponse>(Start("Cancel", About<v1::CancelRequest>(id)));
  if (!reply.ok()) return reply.status();
  return reply->state();
}

v1::ListResponse Api::List(const std::string& json) const {
  return Must(Await<v1::ListResponse>(Start("List", FromJson<v1::ListRequest>(json))));
}

absl::StatusOr<v1::InspectResponse> Api::Inspect(const std::string& id) const {
  return Await<v1::InspectResponse>(Start("Inspect", About<v1::InspectRequest>(id)));
}

absl::StatusOr<v1::CreateTokenResponse> Api::TryCreateToken(const std::string& role,
                                                            const std::string& json) const {
  auto request = FromJson<v1::CreateTokenRequest>(json);
  request.set_role(role);
  return Await<v1::CreateTokenResponse>(Start("CreateToken", request));
}

v1::CreateTokenResponse Api::CreateToken(const std::string& role, const std::string& json) const {
  return Must(TryCreateToken(role, json));
}

absl::StatusOr<v1::ListTokensResponse> Api::ListTokens(const std::string& json) const {
  return Await<v1::ListTokensResponse>(Start("ListTokens", FromJson<v1::ListTokensRequest>(json)));
}

absl::Status Api::RevokeToken(const std::string& id) const {
  return Start("RevokeToken", About<v1::RevokeTokenRequest>(id)).Finish();
}

RpcCall Api::StartWatched(const std::string& method, const std::string& source,
                          std::chrono::milliseconds deadline) const {
  const std::string prelude = R"(
    local fate = channel.open("fate")
    local _ <close> = setmetatable({}, {__close = function() fate:send("closed") end})
    channel.open("running"):send(true)
  )";
  RpcCall call = Start(method, Script(prelude + source), deadline);
  AwaitSignal("running");
  return call;
}

}  // namespace luad::test
