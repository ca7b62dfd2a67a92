// Send and Receive.

#include <thread>

#include "tests/e2e/api.h"

namespace luad::test {
namespace {

using namespace std::chrono_literals;

class Channel : public testing::Test {
 protected:
  // Values are the integers 1, 2, ... modulo 100.
  static v1::SendRequest Batch(int count, const std::string& json = R"({"channel": "c"})") {
    auto request = FromJson<v1::SendRequest>(json);
    for (int i = 1; i <= count; ++i)
      request.add_packed_values(std::string(1, static_cast<char>(i % 100)));
    return request;
  }

  absl::StatusOr<v1::ReceiveResponse> Poll() {
    return api_.Receive(R"({"channel": "c", "timeout": "0s"})");
  }

  // Takes all that the channel holds, and says how many values that was.
  double Drain() {
    return api_.Eval("local c, n = channel.open('c'), 0 while c:recv(0) do n = n + 1 end return n")
        .results()
        .at(0)
        .number_value();
  }

  Api api_{{.flags = {"--channel-memory", "1MiB"}}};
};

TEST_F(Channel, ASendWakesAScriptThatWaits) {
  RpcCall call = api_.StartWatched("Eval", "return channel.open('c'):recv()");
  EXPECT_EQ(api_.Send(R"({"channel": "c", "value": [1, "two"]})"), absl::OkStatus());
  EXPECT_TRUE(Is(Await<v1::EvalResponse>(std::move(call)).value(), R"({"results": [[1, "two"]]})"));
}

TEST_F(Channel, AScriptWakesAReceiveThatWaits) {
  RpcCall call = api_.Start(
      "Receive", FromJson<v1::ReceiveRequest>(R"({"channel": "c", "timeout": "1000s"})"));
  EXPECT_TRUE(Is(api_.Eval("task.sleep(0.05) channel.open('c'):send(false)"), "{}"));
  EXPECT_TRUE(Is(Await<v1::ReceiveResponse>(std::move(call)).value(), R"({"value": false})"));
}

TEST_F(Channel, GivesValuesInOrderAndThenItsEnd) {
  EXPECT_EQ(api_.Send(Batch(2, R"({"channel": "c", "close": true})")), absl::OkStatus());
  EXPECT_TRUE(
      Fails(api_.Send(R"({"channel": "c", "value": 3})"), Code::kFailedPrecondition, "closed"));
  EXPECT_TRUE(Is(Poll().value(), R"({"value": 1})"));
  EXPECT_EQ(api_.Receive(R"({"channel": "c", "packed": true})").value().packed_value(), "\x02");
  EXPECT_TRUE(Is(Poll().value(), R"({"closed": true})"));
}

TEST_F(Channel, ACloseAloneEndsAReceive) {
  RpcCall call = api_.Start("Receive", FromJson<v1::ReceiveRequest>(R"({"channel": "c"})"));
  EXPECT_EQ(api_.Send(R"({"channel": "c", "close": true})"), absl::OkStatus());
  EXPECT_TRUE(Is(Await<v1::ReceiveResponse>(std::move(call)).value(), R"({"closed": true})"));
}

TEST_F(Channel, ABatchGoesAtTheReceiversPace) {
  RpcCall send = api_.Start("Send", Batch(5000, R"({"channel": "c", "close": true})"));
  EXPECT_TRUE(Is(api_.Eval("local n = 0 for v in channel.open('c'):each() do "
                           "n = n + 1 assert(v == n % 100) end return n"),
                 R"({"results": [5000]})"));
  EXPECT_EQ(send.Finish(), absl::OkStatus());
}

TEST_F(Channel, ATimeoutSaysHowManyValuesWereQueued) {
  EXPECT_TRUE(
      Fails(api_.Send(Batch(1030, R"({"channel": "c", "timeout": "0.05s", "close": true})")),
            Code::kDeadlineExceeded, "1024 of 1030 values were queued"));
  EXPECT_TRUE(Fails(api_.Send(R"({"channel": "c", "value": 1, "timeout": "0s"})"),
                    Code::kDeadlineExceeded, "timed out"));
  EXPECT_EQ(Drain(), 1024);
  EXPECT_TRUE(Fails(Poll(), Code::kDeadlineExceeded, "timed out"));
}

TEST_F(Channel, ATimeoutStartsAgainWithEachValue) {
  RpcCall receiver = api_.Start("Eval", Script(R"(
    for _ = 1, 6 do task.sleep(0.25) channel.open("c"):recv() end)"));
  EXPECT_EQ(api_.Send(Batch(1030, R"({"channel": "c", "timeout": "1s"})")), absl::OkStatus());
}

TEST_F(Channel, ASendPastItsDeadlineIsWithdrawn) {
  EXPECT_EQ(api_.Send(Batch(1024)), absl::OkStatus());
  EXPECT_EQ(api_.Start("Send", Batch(1), 200ms).Finish().code(), Code::kDeadlineExceeded);
  EXPECT_EQ(Drain(), 1024);
}

TEST_F(Channel, AReceiverThatLeftTakesNothing) {
  const auto request = FromJson<v1::ReceiveRequest>(R"({"channel": "c"})");
  EXPECT_EQ(api_.Start("Receive", request, 200ms).Finish().code(), Code::kDeadlineExceeded);
  EXPECT_EQ(api_.Send(Batch(1)), absl::OkStatus());
  EXPECT_TRUE(Is(api_.Receive(R"({"channel": "c"})").value(), R"({"value": 1})"));
}

TEST_F(Channel, TimeoutsThatRaceWithSendsLoseAndRepeatNothing) {
  RpcCall script = api_.Start("Eval", Script(R"(
    local c <close> = channel.open("c")
    for i = 1, 200 do c:send(i) task.sleep(0.002) end)"));
  int received = 0;
  for (;;) {
    const auto reply = api_.Receive(R"({"channel": "c", "timeout": "0.001s"})");
    if (absl::IsDeadlineExceeded(reply.status())) continue;
    if (reply.value().closed()) break;
    ASSERT_EQ(reply->value().number_value(), ++received);
  }
  EXPECT_EQ(received, 200);
}

TEST_F(Channel, AValueThatThePlainFormCannotHoldStays) {
  EXPECT_TRUE(
      Is(api_.Eval("local c = channel.open('c') c:send({math.mininteger}) c:send(2)"), "{}"));
  EXPECT_TRUE(Fails(Poll(), Code::kFailedPrecondition, "value[1]: the plain form cannot hold"));
  EXPECT_EQ(api_.Receive(R"({"channel": "c", "packed": true})").value().packed_value(),
            std::string("\x91\xd3\x80\0\0\0\0\0\0\0", 10));
  EXPECT_TRUE(Is(Poll().value(), R"({"value": 2})"));
}

TEST_F(Channel, AValueWhoseReplyWasCutOffIsPutBack) {
  const Api api;
  EXPECT_TRUE(Is(api.Eval("channel.open('c'):send(('x'):rep(15 << 20))"), "{}"));
  // The client does not read, so flow control keeps most of the reply in the daemon.
  RpcCall call = api.Start("Receive", FromJson<v1::ReceiveRequest>(R"({"channel": "c"})"));
  std::this_thread::sleep_for(300ms);
  call.Cancel();
  EXPECT_EQ(api.Receive(R"({"channel": "c"})").value().value().string_value().size(), 15 << 20);
}

TEST_F(Channel, RefusesBadRequestsAndQueuesNothing) {
  const auto refused = [this](const std::string& json, const std::string& text) {
    return Fails(api_.Send(json), Code::kInvalidArgument, text);
  };
  EXPECT_TRUE(refused(R"({"channel": "c"})", "set one of"));
  EXPECT_TRUE(refused(R"({"channel": "c", "value": 1, "packedValue": "AQ=="})", "set one of"));
  EXPECT_TRUE(refused(R"({"channel": "c", "value": null})", "null cannot be sent"));
  EXPECT_TRUE(refused(R"({"channel": "c", "value": [1e16]})", "value[1]: "));
  EXPECT_TRUE(refused(R"({"channel": "c", "packedValues": ["AQ==", "kg=="]})", "value 2"));
  EXPECT_TRUE(refused(R"({"channel": "c", "value": 1, "timeout": "-1s"})", "negative"));
  EXPECT_TRUE(refused(R"({"value": 1})", "name"));
  EXPECT_TRUE(Fails(api_.Receive("{}"), Code::kInvalidArgument, "name"));
  EXPECT_TRUE(Fails(api_.Send(R"({"channel": "c", "value": ")" + std::string(2 << 20, 'x') + "\"}"),
                    Code::kResourceExhausted, "--channel-memory"));
  EXPECT_EQ(Drain(), 0);
}

}  // namespace
}  // namespace luad::test
