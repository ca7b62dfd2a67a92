#include "tests/e2e/api.h"

namespace luad::test {
namespace {

class Repl : public testing::Test {
 protected:
  void Send(const std::string& json) {
    call_.Write(FromJson<v1::ReplRequest>(json).SerializeAsString());
  }

  void Type(const std::string& line) {
    v1::ReplRequest request;
    request.set_line(line);
    call_.Write(request.SerializeAsString());
  }

  v1::ReplResponse Read() { return Next<v1::ReplResponse>(call_); }

  // Gives the script's id.
  std::string Start(const std::string& settings = "{}") {
    Send(R"({"start": )" + settings + "}");
    return Read().started().id();
  }

  v1::ReplResponse::Answer Answer(const std::string& line) {
    Type(line);
    return Read().answer();
  }

  Api api_;
  RpcCall call_ = api_.Open("Repl");
};

TEST_F(Repl, KeepsItsVariablesAndEndsWithTheLines) {
  Type("local a = 20");
  Type("print('hi') b = 22");
  Type("a + b");
  call_.EndWrites();
  EXPECT_TRUE(Read().has_started());
  EXPECT_TRUE(Is(Read(), R"({"answer": {}})"));
  EXPECT_TRUE(Is(Read(), R"({"output": {"text": "hi\n"}})"));
  EXPECT_TRUE(Is(Read(), R"({"answer": {}})"));
  EXPECT_TRUE(Is(Read(), R"({"answer": {"results": [42]}})"));
  EXPECT_TRUE(Is(Read(), R"({"finished": {}})"));
  EXPECT_EQ(call_.Finish(), absl::OkStatus());
}

TEST_F(Repl, ALineFailsAlone) {
  Start(R"({"limits": {"cpu": "0.05s"}, "modules": [{"name": "m", "source": "return 7"}]})");
  EXPECT_TRUE(Answer("if true then").incomplete());
  EXPECT_FALSE(Answer("x = = 1").incomplete());
  EXPECT_FALSE(Answer("error('<eof>', 0)").incomplete());
  EXPECT_EQ(Answer("while true do end").error().kind(), "cpu");
  EXPECT_EQ(Answer("1 << 60").error().kind(), "value");
  Type("script.emit(1 << 60)");
  EXPECT_EQ(Read().emitted().packed_value().size(), 9);
  EXPECT_TRUE(Is(Read(), R"({"answer": {}})"));
  EXPECT_TRUE(Is(Answer("(require 'm')"), R"({"results": [7]})"));
}

TEST_F(Repl, AnInterruptStopsOnlyTheRunningLine) {
  Start(R"({"packed": true})");
  Send(R"({"interrupt": true})");
  Type("x = 5 channel.open('running'):send(true) while true do end");
  Type("x");
  api_.AwaitSignal("running");
  Send(R"({"interrupt": true})");
  EXPECT_EQ(Read().answer().error().kind(), "cancelled");
  EXPECT_EQ(Read().answer().packed_results(), "\x91\x05");
}

TEST_F(Repl, MoreLinesThanItQueuesAreAllAnswered) {
  Start();
  Type("n = 0 task.sleep(0.1)");
  for (int i = 0; i < 1500; ++i) Type("n = n + 1");
  Type("n");
  call_.EndWrites();
  const auto events = Events<v1::ReplResponse>(std::move(call_));
  ASSERT_EQ(events.size(), 1503);
  EXPECT_TRUE(Is(events[1501], R"({"answer": {"results": [1500]}})"));
}

TEST_F(Repl, ADisconnectEndsTheScript) {
  Start();
  Type("channel.open('running'):send(true) task.sleep(60)");
  api_.AwaitSignal("running");
  call_.Cancel();
  EXPECT_TRUE(Eventually([&] { return api_.List().scripts().empty(); }));
}

TEST_F(Repl, CancelAndShutdownFinishIt) {
  EXPECT_EQ(Must(api_.Cancel(Start())), "cancelled");
  EXPECT_EQ(Read().finished().error().kind(), "cancelled");
  EXPECT_EQ(call_.Finish(), absl::OkStatus());

  RpcCall silent = api_.Open("Repl");
  RpcCall idle = api_.Open("Repl");
  idle.Write("");
  Next<v1::ReplResponse>(idle);
  EXPECT_THAT(api_.Stop().err, testing::Not(testing::HasSubstr("grace period")));
  EXPECT_EQ(Next<v1::ReplResponse>(idle).finished().error().kind(), "interrupted");
  EXPECT_TRUE(Fails(silent.Finish(), Code::kUnavailable, "shutting down"));
}

TEST_F(Repl, ABadMessageEndsTheCallAndTheScript) {
  Start();
  Send(R"({"start": {}})");
  EXPECT_TRUE(Fails(call_.Finish(), Code::kInvalidArgument, "first message"));

  RpcCall other = api_.Open("Repl");
  other.Write("");
  other.Write("\x12\x01\xff");
  EXPECT_TRUE(Fails(other.Finish(), Code::kInvalidArgument, "line_bytes"));
  EXPECT_TRUE(Eventually([&] { return api_.List().scripts().empty(); }));
}

}  // namespace
}  // namespace luad::test
