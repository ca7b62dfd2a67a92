#include "tests/e2e/api.h"

#include <google/protobuf/util/json_util.h>
#include <google/protobuf/util/message_differencer.h>

#include <memory>
#include <stdexcept>

namespace luad::test {
namespace {

using google::protobuf::Message;

void Require(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}

}  // namespace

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

std::vector<v1::RunResponse> Events(RpcCall call) {
  std::vector<v1::RunResponse> events;
  while (const auto bytes = call.Read()) ParseBytes(*bytes, events.emplace_back());
  Require(call.Finish());
  return events;
}

RpcCall Api::Start(const std::string& method, const std::string& request,
                   std::chrono::milliseconds deadline) const {
  RpcCall call(address(), "luad.v1.Luad/" + method,
               {.authorization = token().empty() ? "" : "Bearer " + token(), .deadline = deadline});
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
  auto reply = TryEval(Script(source, json));
  Require(reply.status());
  return *std::move(reply);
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

RpcCall Api::StartWatched(const std::string& method, const std::string& source,
                          std::chrono::milliseconds deadline) const {
  const std::string prelude = R"(
    local fate = channel.open("fate")
    local _ <close> = setmetatable({}, {__close = function() fate:send("closed") end})
    channel.open("running"):send(true)
  )";
  RpcCall call = Start(method, Script(prelude + source), deadline);
  Require(Receive(R"({"channel": "running"})").status());
  return call;
}

}  // namespace luad::test
