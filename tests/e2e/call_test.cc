// Call and CallStream.

#include <atomic>
#include <future>
#include <map>
#include <set>
#include <thread>

#include "luad/limits.h"
#include "tests/e2e/api.h"

namespace luad::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

constexpr const char* kService = R"(
  local version, waiting, made = ... or 1, 0, 0
  local gate, mebibyte = channel.new(), ("x"):rep(1 << 20)
  return {
    add = function(a, b) return a + b end,
    version = function(n) if n % 16 == 0 then task.sleep(0.002) end return version, n end,
    huge = function() return 1 << 60 end,
    make = function(bytes) made = made + 1 return ("x"):rep(bytes) end,
    made = function() return made end,
    size = function(s) task.sleep(0.01) return #s end,
    wait = function() waiting = waiting + 1 gate:recv() end,
    make_later = function(bytes) gate:recv() return ("x"):rep(bytes) end,
    nap = function() task.sleep(0.3) return mebibyte end,
    open = function() gate:close() return waiting end,
    hang = function()
      local _ <close> = setmetatable({}, {__close = function() channel.open("fate"):send(1) end})
      channel.open("running"):send(true) task.sleep(60)
    end,
  })";

class Calls : public testing::Test {
 protected:
  Calls() { api_.Deploy("s", kService); }

  // Sends one batch of `count` such calls, with ids from `first_id`.
  static void Send(RpcCall& stream, v1::CallRequest call, int count = 1, int first_id = 0) {
    v1::CallStreamRequest batch;
    for (int i = 0; i < count; ++i) {
      call.set_id(first_id + i);
      *batch.add_calls() = call;
    }
    stream.Write(batch.SerializeAsString());
  }

  // Reads `count` answers, none of them twice.
  static std::map<uint64_t, v1::CallResponse> Answers(RpcCall& stream, size_t count) {
    std::map<uint64_t, v1::CallResponse> answers;
    while (answers.size() < count) {
      const auto batch = Next<v1::CallStreamResponse>(stream);
      EXPECT_LT(batch.ByteSizeLong(), 4 * kMiB);
      for (const auto& answer : batch.answers()) {
        EXPECT_TRUE(answers.emplace(answer.id(), answer).second);
      }
    }
    return answers;
  }

  Api api_;
};

TEST_F(Calls, CallGivesResultsInEitherForm) {
  EXPECT_TRUE(Is(Must(api_.Call("s", "add", R"({"args": [2, 3], "id": 9})")),
                 R"({"results": [5], "id": 9})"));
  EXPECT_EQ(Must(api_.Call("s", "add", R"({"packedArgs": "kgID"})")).packed_results(), "\x91\x05");
  EXPECT_EQ(Must(api_.Call("s", "huge")).error().kind(), "value");
  EXPECT_EQ(Must(api_.Call("s", "add")).error().kind(), "runtime");
  EXPECT_EQ(Must(api_.Call("s", "wait", R"({"timeout": "0.01s"})")).error().kind(), "timeout");
}

TEST_F(Calls, CallRefusesWhatCannotStart) {
  EXPECT_TRUE(Fails(api_.Call("nobody", "add"), Code::kNotFound, "'nobody'"));
  EXPECT_TRUE(Fails(api_.Call("s", "nothing"), Code::kNotFound, "'nothing'"));
  EXPECT_TRUE(
      Fails(api_.Call("s", "add", R"({"args": [1e16]})"), Code::kInvalidArgument, "argument 1"));
  EXPECT_TRUE(Fails(api_.Call("s", "add", R"({"args": [1], "packedArgs": "kA=="})"),
                    Code::kInvalidArgument, "not both"));
}

TEST_F(Calls, ADeadlineOrADisconnectCancelsTheCall) {
  const RpcCall timed = api_.Start("Call", CallOf("s", "hang"), 500ms);
  RpcCall left = api_.Start("Call", CallOf("s", "hang"));
  RpcCall stream = api_.Open("CallStream");
  Send(stream, CallOf("s", "hang"), 2);
  for (int i = 0; i < 4; ++i) api_.AwaitSignal("running");
  left.Cancel();
  stream.Cancel();
  for (int i = 0; i < 4; ++i) api_.AwaitSignal("fate");
  EXPECT_TRUE(Eventually([&] { return api_.ListServices().services(0).calls_in_flight() == 0; }));
}

TEST_F(Calls, ABadCallInAStreamIsRefusedAlone) {
  RpcCall stream = api_.Open("CallStream");
  stream.Write(FromJson<v1::CallStreamRequest>(R"({"calls": [
    {"id": 1, "service": "nobody", "function": "add"},
    {"id": 2, "service": "s", "function": "nothing"},
    {"id": 3, "service": "s", "function": "add", "args": [1e16]},
    {"id": 4, "service": "s", "function": "add", "packedArgs": "wQ=="},
    {"id": 5, "service": "s", "function": "add", "timeout": "-1s"},
    {"id": 6, "service": "s", "function": "huge"},
    {"id": 7, "service": "s", "function": "add", "packedArgs": "kgID"},
    {"id": 8, "service": "s", "function": "add", "args": [4, 5]}]})")
                   .SerializeAsString());
  stream.Write("");
  stream.EndWrites();
  auto answers = Answers(stream, 8);
  for (const int id : {1, 2}) EXPECT_EQ(Code(answers[id].refusal().code()), Code::kNotFound);
  for (const int id : {3, 4, 5}) {
    EXPECT_EQ(Code(answers[id].refusal().code()), Code::kInvalidArgument);
  }
  EXPECT_THAT(answers[2].refusal().message(), HasSubstr("'nothing'"));
  EXPECT_EQ(answers[6].error().kind(), "value");
  EXPECT_EQ(answers[7].packed_results(), "\x91\x05");
  EXPECT_TRUE(Is(answers[8], R"({"id": 8, "results": [9]})"));
  EXPECT_EQ(stream.Finish(), absl::OkStatus());
}

TEST_F(Calls, AnUnreadableBatchEndsTheStreamAfterTheCallsBeforeIt) {
  RpcCall stream = api_.Open("CallStream");
  Send(stream, CallOf("s", "size", R"({"args": ["abc"]})"));
  stream.Write("\x0a\x03\x0a\x01\xff");
  EXPECT_TRUE(Is(Answers(stream, 1)[0], R"({"results": [3]})"));
  EXPECT_TRUE(Fails(stream.Finish(), Code::kInvalidArgument, "calls.service"));
}

TEST_F(Calls, CallsMayWaitForLaterCallsOfTheirStream) {
  RpcCall stream = api_.Open("CallStream");
  Send(stream, CallOf("s", "wait"), 3000, 1);
  Send(stream, CallOf("s", "open"));
  stream.EndWrites();
  EXPECT_TRUE(Is(Answers(stream, 3001)[0], R"({"results": [3000]})"));
  EXPECT_EQ(stream.Finish(), absl::OkStatus());
}

TEST_F(Calls, SlowCallsWithLargeAnswersLoseNone) {
  constexpr int kCalls = 600;
  RpcCall stream = api_.Open("CallStream");
  Send(stream, CallOf("s", "nap", R"({"packed": true})"), kCalls);
  for (int answered = 0; answered < kCalls;) {
    const auto batch = Next<v1::CallStreamResponse>(stream);
    answered += batch.answers_size();
    for (const auto& answer : batch.answers()) ASSERT_EQ(answer.error().message(), "");
  }
}

TEST_F(Calls, ABatchPastEveryLimitOfTheServiceIsFedToItInParts) {
  RpcCall stream = api_.Open("CallStream");
  Send(stream, CallOf("s", "size", R"({"args": ["a"]})"), 25'000);
  for (const auto& [id, answer] : Answers(stream, 25'000)) ASSERT_EQ(answer.results_size(), 1);
}

TEST_F(Calls, AClientThatDoesNotReadHoldsUpItsOwnCalls) {
  constexpr int kCalls = 700;
  const auto made = [&] { return Must(api_.Call("s", "made")).results(0).number_value(); };
  RpcCall stream = api_.Open("CallStream");
  Send(stream, CallOf("s", "make", R"({"args": [200000]})"), kCalls);
  stream.EndWrites();
  double seen = 0;
  EXPECT_TRUE(Eventually([&] {
    std::this_thread::sleep_for(200ms);
    const double before = std::exchange(seen, made());
    return seen > 0 && seen == before;
  }));
  EXPECT_LT(seen, kCalls / 2);

  int answered = 0;
  while (answered < kCalls) {
    const auto batch = Next<v1::CallStreamResponse>(stream);
    ASSERT_LT(batch.ByteSizeLong(), 4 * kMiB);
    for (const auto& answer : batch.answers()) {
      ASSERT_EQ(answer.results().at(0).string_value().size(), 200'000);
      ++answered;
    }
  }
  EXPECT_EQ(stream.Finish(), absl::OkStatus());
}

TEST_F(Calls, AnswersThatPileUpUnreadAreDroppedWithAnError) {
  constexpr int kCalls = 40;
  const auto in_flight = [&] { return api_.ListServices().services(0).calls_in_flight(); };
  api_.Deploy("s", kService, R"({"limits": {"memory": 500000000}})");
  RpcCall stream = api_.Open("CallStream");
  Send(stream, CallOf("s", "make_later", R"({"args": [10000000], "packed": true})"), kCalls);
  stream.EndWrites();
  EXPECT_TRUE(Eventually([&] { return in_flight() == kCalls; }));
  Must(api_.Call("s", "open"));
  EXPECT_TRUE(Eventually([&] { return in_flight() == 0; }));

  int dropped = 0;
  for (int answered = 0; answered < kCalls;) {
    const auto batch = Next<v1::CallStreamResponse>(stream);
    answered += batch.answers_size();
    for (const auto& answer : batch.answers()) {
      if (answer.packed_results().size() > 10'000'000) continue;
      EXPECT_THAT(answer.error().message(), HasSubstr("256 MiB of answers wait"));
      ++dropped;
    }
  }
  EXPECT_NEAR(dropped, 11, 3);
  EXPECT_EQ(stream.Finish(), absl::OkStatus());
}

TEST_F(Calls, RedeployingUnderLoadDropsNoCall) {
  constexpr int kBatch = 64;
  constexpr int kVersions = 20;
  std::atomic<int> newest_seen = 1;
  auto deployer = std::async(std::launch::async, [&] {
    for (int version = 2; version <= kVersions; ++version) {
      api_.Deploy("s", kService,
                  "{\"args\": [" + std::to_string(version) +
                      "], \"workers\": " + std::to_string(version % 3) + "}");
      EXPECT_TRUE(Eventually([&] { return newest_seen == version; }));
    }
  });

  RpcCall stream = api_.Open("CallStream");
  int sent = 0;
  std::set<uint64_t> answered;
  const auto read = [&] {
    const auto batch = Next<v1::CallStreamResponse>(stream);
    for (const v1::CallResponse& answer : batch.answers()) {
      EXPECT_TRUE(answered.insert(answer.id()).second);
      ASSERT_EQ(answer.results_size(), 2) << answer.DebugString();
      EXPECT_EQ(answer.results(1).number_value(), answer.id());
      newest_seen = std::max<int>(newest_seen, static_cast<int>(answer.results(0).number_value()));
    }
  };
  while (deployer.wait_for(0s) != std::future_status::ready) {
    v1::CallStreamRequest batch;
    for (int i = 0; i < kBatch; ++i, ++sent) {
      v1::CallRequest& call = *batch.add_calls();
      call.set_service("s");
      call.set_function("version");
      call.set_id(sent);
      call.add_args()->set_number_value(sent);
    }
    stream.Write(batch.SerializeAsString());
    while (sent - std::ssize(answered) > 4 * kBatch) read();
  }
  deployer.get();
  stream.EndWrites();
  while (std::ssize(answered) < sent) read();
  EXPECT_EQ(stream.Finish(), absl::OkStatus());
  EXPECT_EQ(newest_seen, kVersions);
}

TEST_F(Calls, AShutdownAnswersEveryCallAndEndsTheStream) {
  RpcCall idle = api_.Open("CallStream");
  Send(idle, CallOf("s", "made"));
  Answers(idle, 1);
  RpcCall unary = api_.Start("Call", CallOf("s", "hang"));
  RpcCall stream = api_.Open("CallStream");
  Send(stream, CallOf("s", "hang"));
  for (int i = 0; i < 2; ++i) api_.AwaitSignal("running");
  const std::string log = api_.Stop().err;
  EXPECT_THAT(log, testing::Not(testing::ContainsRegex("grace period|died")));
  EXPECT_EQ(Must(Await<v1::CallResponse>(std::move(unary))).error().kind(), "interrupted");
  EXPECT_EQ(Answers(stream, 1)[0].error().kind(), "interrupted");
  EXPECT_TRUE(Fails(stream.Finish(), Code::kUnavailable, "shutting down"));
  EXPECT_TRUE(Fails(idle.Finish(), Code::kUnavailable, "shutting down"));
}

}  // namespace
}  // namespace luad::test
