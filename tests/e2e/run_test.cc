#include <thread>

#include "luad/limits.h"
#include "tests/e2e/api.h"

namespace luad::test {
namespace {

using namespace std::chrono_literals;

// Writes 256 MiB, far more than every buffer on the way holds, and then says so on "flooded".
constexpr const char* kFlood = R"(
  local piece = ("x"):rep(1 << 16)
  for i = 1, 4096 do io.write(piece) end
  channel.open("flooded"):send(true)
)";

TEST(Run, StreamsEventsInOrder) {
  const Api api;
  const auto events = api.Run(R"(
    print("a") log.error("b") script.emit({c = 1}) io.write("\xff") script.progress(1, 4)
    return script.id)");
  ASSERT_EQ(events.size(), 7);
  EXPECT_TRUE(Is(events[1], R"({"output": {"text": "a\n"}})"));
  EXPECT_TRUE(Is(events[2], R"({"log": {"level": "error", "text": "b"}})"));
  EXPECT_TRUE(Is(events[3], R"({"emitted": {"value": {"c": 1}}})"));
  EXPECT_TRUE(Is(events[4], R"({"output": {"text": "\ufffd", "textBytes": "/w=="}})"));
  EXPECT_TRUE(Is(events[5], R"({"progress": {"done": 1, "total": 4}})"));
  EXPECT_TRUE(Is(events[6].finished(), R"({"results": [")" + events[0].started().id() + "\"]}"));
}

TEST(Run, ThePackedFormUsesBytes) {
  const Api api;
  const auto events = api.Run("io.write('a') script.emit(1) return 2", R"({"packed": true})");
  ASSERT_EQ(events.size(), 4);
  EXPECT_TRUE(Is(events[1], R"({"output": {"textBytes": "YQ=="}})"));
  EXPECT_EQ(events[2].emitted().packed_value(), "\x01");
  EXPECT_EQ(events[3].finished().packed_results(), "\x91\x02");
}

TEST(Run, AScriptThatDoesNotCompileStartsAndFails) {
  const Api api;
  const auto events = api.Run("?");
  ASSERT_EQ(events.size(), 2);
  EXPECT_TRUE(events[0].has_started());
  EXPECT_EQ(events[1].finished().error().kind(), "syntax");
  EXPECT_TRUE(Fails(api.Start("Run", Script("", R"({"args": [1e16]})")).Finish(),
                    Code::kInvalidArgument, "argument 1"));
}

TEST(Run, OutputIsLiveAndASendWakesTheScript) {
  const Api api;
  RpcCall call = api.Start("Run", Script("print('waiting') return channel.open('go'):recv()"));
  EXPECT_TRUE(Next<v1::RunResponse>(call).has_started());
  EXPECT_EQ(Next<v1::RunResponse>(call).output().text(), "waiting\n");
  EXPECT_EQ(api.Send(R"({"channel": "go", "value": {"n": 1}})"), absl::OkStatus());
  EXPECT_TRUE(Is(Next<v1::RunResponse>(call).finished(), R"({"results": [{"n": 1}]})"));
  EXPECT_EQ(call.Finish(), absl::OkStatus());
}

TEST(Run, JoinsOutputAndKeepsTheLatestProgress) {
  constexpr int kLines = 200'000;
  const Api api;
  const auto events = api.Run("for i = 1, 200000 do print(i) script.progress(i, 200000) end");
  std::string expected;
  for (int i = 1; i <= kLines; ++i) expected += std::to_string(i) + "\n";
  std::string output;
  for (const v1::RunResponse& event : events) output += event.output().text();
  EXPECT_TRUE(output == expected);
  EXPECT_LT(events.size(), kLines);
  EXPECT_EQ(events.at(events.size() - 2).progress().done(), kLines);
}

TEST(Run, AnEmittedValueThatDoesNotFitStopsTheScriptThere) {
  const Api api;
  const auto events = api.Run("script.emit(('x'):rep(1e5)) script.emit({1 << 60}) print('after')");
  ASSERT_EQ(events.size(), 3);
  EXPECT_EQ(events[1].emitted().value().string_value().size(), 100'000);
  EXPECT_EQ(events[2].finished().error().kind(), "value");
  EXPECT_THAT(events[2].finished().error().message(), testing::StartsWith("emitted value[1]: "));
}

TEST(Run, ASlowReaderHoldsBackOnlyItsOwnScript) {
  const Api api;
  RpcCall call = api.Start("Run", Script(kFlood, R"({"packed": true})"));
  EXPECT_EQ(api.Receive(R"({"channel": "flooded", "timeout": "1s"})").status().code(),
            Code::kDeadlineExceeded);
  EXPECT_TRUE(Is(api.Eval("return 1"), R"({"results": [1]})"));

  size_t bytes = 0;
  v1::RunResponse event;
  while (!(event = Next<v1::RunResponse>(call)).has_finished()) {
    bytes += event.output().text_bytes().size();
  }
  EXPECT_EQ(bytes, 256 * kMiB);
  EXPECT_FALSE(event.finished().has_error());
}

TEST(Run, TheTimeLimitRunsWhileTheReaderStalls) {
  const Api api({.flags = {"--default-timeout", "1s"}});
  RpcCall call = api.StartWatched("Run", kFlood);
  EXPECT_TRUE(api.Receive(R"({"channel": "fate"})").ok());
  EXPECT_EQ(Events(std::move(call)).back().finished().error().kind(), "timeout");
}

TEST(Run, AStalledReaderThatVanishesFreesItsScript) {
  const Api api({.flags = {"--max-scripts", "1"}});
  RpcCall call = api.StartWatched("Run", kFlood);
  std::this_thread::sleep_for(200ms);
  EXPECT_EQ(api.TryEval(Script("")).status().code(), Code::kResourceExhausted);
  call.Cancel();
  EXPECT_TRUE(Is(api.Receive(R"({"channel": "fate"})").value(), R"({"value": "closed"})"));
  EXPECT_TRUE(Eventually([&] { return api.TryEval(Script("")).ok(); }));
}

TEST(Run, CallsCancelledAtEveryStageAreAllFinished) {
  Api api;
  for (int i = 0; i < 100; ++i) {
    RpcCall call = api.Start(i % 2 == 0 ? "Run" : "Eval",
                             Script("for i = 1, 20 do print(i) task.sleep(0.0001) end"));
    std::this_thread::sleep_for(i * 40us);
  }
  // A call that was never finished would hold the daemon until its grace period ran out.
  EXPECT_THAT(api.Stop().err, testing::Not(testing::HasSubstr("grace period")));
}

}  // namespace
}  // namespace luad::test
