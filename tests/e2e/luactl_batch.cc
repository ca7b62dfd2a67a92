// call --batch and bench.

#include <csignal>

#include "tests/e2e/luactl_testing.h"

namespace luad::test {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::EndsWith;
using ::testing::Not;
using ::testing::StartsWith;

constexpr const char* kService = R"(
local count, waiting = 0, 0
local s = {}
function s.echo(...) return ... end
function s.fail() error("a\27[2J\nb", 0) end
function s.count() count = count + 1 return count end
function s.flaky() if s.count() % 4 == 0 then s.fail() end end
function s.wait() waiting = waiting + 1 channel.open("go"):recv() return "waited" end
function s.waiting() return waiting end
function s.go() channel.open("go"):close() return "went" end
function s.stall() if s.count() > 10 then s.wait() end end
function s.any(name, ...) return s[name](...) end
return s)";

class LuactlCalls : public LuactlTest {
 protected:
  void SetUp() override { Succeeded(Luactl({"deploy", "s", "-"}, kService)); }

  ProcessResult Batch(const std::string& function, std::string input) {
    return Luactl({"call", "--batch", "s", function}, std::move(input));
  }

  Process StartBatch() {
    return daemon_.StartLuactl({"call", "--batch", "s", "any"}, {.pipe_input = true});
  }

  void AwaitWaiting(int calls) {
    EXPECT_TRUE(Eventually([&] {
      return Luactl({"call", "s", "waiting"}).out == std::to_string(calls) + "\n";
    }));
  }

  void AwaitNoCalls() {
    EXPECT_TRUE(Eventually([&] {
      return Luactl({"services", "-o", "json"}).out.find(R"("calls_in_flight":0)") !=
             std::string::npos;
    }));
  }
};

using LuactlBatch = LuactlCalls;
using LuactlBench = LuactlCalls;

TEST_F(LuactlBatch, KeepsTheOrderOfLines) {
  EXPECT_EQ(Succeeded(Batch("any", "[\"wait\"]\n[\"echo\"]\n[\"go\"]\n")),
            "[\"waited\"]\n[]\n[\"went\"]\n");
  std::string lines;
  for (int n = 0; n < 50'000; ++n) lines += "[" + std::to_string(n) + ",1.0,null]\n";
  EXPECT_TRUE(Succeeded(Batch("echo", lines)) == lines);
}

TEST_F(LuactlBatch, ReadsFilesAsPeopleSaveThem) {
  EXPECT_EQ(Succeeded(Batch("echo", "\xEF\xBB\xBF[1]\r\n\r\n \t\n [2] \r\n[3]")),
            "[1]\n[2]\n[3]\n");
  EXPECT_EQ(Succeeded(Batch("echo", "")), "");
  EXPECT_EQ(Succeeded(Batch("echo", "[1]\n\xEF\xBB\xBF[2]\n")), "[1]\n[2]\n");
  EXPECT_THAT(Batch("echo", "[1]\r[2]\r").err, HasSubstr("carriage return"));
  EXPECT_THAT(Batch("echo", std::string("\xFF\xFE\0\0[\0\0\0", 8)).err, HasSubstr("UTF-32"));
  EXPECT_THAT(Failed(2, Batch("echo", std::string("\xFF\xFE[\0]\0\n\0", 8))), HasSubstr("UTF-16"));
  EXPECT_THAT(Batch("echo", std::string("[\0]\0", 4)).err, HasSubstr("UTF-16"));
}

TEST_F(LuactlBatch, FailuresKeepTheirPlacesAndTheFirstSetsTheStatus) {
  const ProcessResult result = Batch("any", "[\"echo\",1]\n\n[1,\n7\n[\"fail\"]\n[\"echo\",2]\n");
  EXPECT_EQ(result.status, 2);
  EXPECT_EQ(result.out, "[1]\nnull\nnull\nnull\n[2]\n");
  EXPECT_THAT(result.err, AllOf(StartsWith("line 3: error (input): bad JSON at column 4"),
                                HasSubstr("\nline 4: error (input): not a JSON array"),
                                HasSubstr("\nline 5: error (runtime): a\\x1B[2J\n  | b\n")));
  EXPECT_EQ(Batch("fail", "[]\nx\n").status, 1);
  EXPECT_EQ(Batch("nothing", "[]\n").status, 4);
  EXPECT_EQ(Luactl({"call", "--batch", "--timeout", "1ms", "s", "wait"}, "[]").status, 3);
}

TEST_F(LuactlBatch, JsonHasOneRecordForEachLine) {
  const ProcessResult result = Luactl({"call", "--batch", "--json", "s", "any"},
                                      "[\"echo\",\"\\u001b\"]\n\n\xFF\n[\"fail\"]\n");
  EXPECT_EQ(result.err, "");
  EXPECT_THAT(result.out,
              AllOf(ContainsRegex(R"(^\{"type":"results","value":\["\\u001[bB]"\],"line":1\})"
                                  "\n"
                                  R"(\{"type":"error","kind":"input",.*"line":3\})"
                                  "\n"
                                  R"(\{"type":"error","kind":"runtime",.*"line":4\})"
                                  "\n$"),
                    Not(HasSubstr("\x1B"))));
}

TEST_F(LuactlBatch, LineThatIsTooLargeFailsAlone) {
  daemon_.Restart(
      {.flags = {"--max-message", "3MiB", "--max-value", "1MiB", "--max-output", "64KiB"}});
  const auto line = [](size_t mib) { return "[\"" + std::string(mib << 20, 'x') + "\"]\n"; };
  const ProcessResult result = Batch("count", "[]\n" + line(4) + "[]\n" + line(33) + "[]\n");
  EXPECT_EQ(result.out, "[1]\nnull\n[2]\nnull\n[3]\n");
  EXPECT_THAT(result.err, AllOf(StartsWith("line 2: error (resource_exhausted)"),
                                HasSubstr("\nline 4: error (input)")));
}

TEST_F(LuactlBatch, AnswersAsLinesComeUntilCtrlC) {
  Process batch = StartBatch();
  batch.Write("[\"echo\",1]\n");
  batch.WaitForOut("[1]\n");
  batch.Write("x\n[\"wait\"]\n");
  batch.WaitForOut("null\n");
  AwaitWaiting(1);
  batch.Signal(SIGINT);
  EXPECT_EQ(batch.Wait().status, 3);
  AwaitNoCalls();
}

TEST_F(LuactlBatch, CtrlCPrintsTheAnswersBehindACallThatWaits) {
  Process batch = StartBatch();
  batch.Write("[\"wait\"]\n[\"echo\",2]\n");
  AwaitWaiting(1);
  batch.Write("[\"wait\"]\n");  // By the time that this has started, line 2's answer has come.
  AwaitWaiting(2);
  batch.Signal(SIGINT);
  const ProcessResult result = batch.Wait();
  EXPECT_EQ(result.status, 3);
  EXPECT_EQ(result.out, "null\n[2]\n");
  EXPECT_THAT(result.err, AllOf(StartsWith("line 1: error (cancelled)"),
                                EndsWith("luactl: interrupted; lines after 2 may have run\n")));
}

TEST_F(LuactlBatch, ClosedPipeEndsEndlessInput) {
  EXPECT_EQ(
      Succeeded(Shell("yes '[]' | luactl call --batch s count | head -2; echo ${PIPESTATUS[1]}")),
      "[1]\n[2]\n3\n");
}

TEST_F(LuactlBatch, ClosedInputIsAnError) {
  EXPECT_THAT(Failed(2, Shell("luactl call --batch s echo <&-")), HasSubstr("standard input"));
}

TEST_F(LuactlBatch, LostDaemonEndsItWhileInputIsOpen) {
  Process batch = StartBatch();
  batch.Write("[\"echo\",1]\n[\"wait\"]\n[\"wait\"]\n");
  batch.WaitForOut("[1]\n");
  AwaitWaiting(2);
  daemon_.Kill();
  const ProcessResult result = batch.Wait();
  EXPECT_EQ(result.status, 4);
  EXPECT_EQ(result.out, "[1]\n");
  EXPECT_THAT(result.err, StartsWith("luactl: no answers after line 1\n"));
}

TEST_F(LuactlCalls, MisuseAndAWrongTokenAreSaidOnce) {
  EXPECT_THAT(Failed(2, Luactl({"call", "--batch", "s", "echo", "1"})), HasSubstr("no VALUE"));
  EXPECT_THAT(Failed(2, Luactl({"call", "--in-flight", "2", "s", "echo"})), HasSubstr("--batch"));
  EXPECT_THAT(Failed(2, Luactl({"bench", "--in-flight", "8193", "s", "echo"})), HasSubstr("8192"));
  EXPECT_THAT(Failed(2, Luactl({"bench", "--duration", "0", "s", "echo"})), HasSubstr("above 0"));
  EXPECT_THAT(Failed(4, Luactl({"bench", "s", "nothing"})), HasSubstr("'nothing'"));
  const ProcessOptions stranger = {.env = {{"LUAD_TOKEN", "wrong"}}, .input = "[]\n[]\n[]\n"};
  EXPECT_THAT(Failed(4, daemon_.Luactl({"call", "--batch", "s", "echo"}, stranger)),
              AllOf(StartsWith("luactl: the daemon at"), HasSubstr("refused the token")));
  EXPECT_THAT(Failed(4, daemon_.Luactl({"bench", "s", "echo"}, stranger)),
              HasSubstr("refused the token"));
}

TEST_F(LuactlBench, MakesExactlyTheCallsAskedFor) {
  EXPECT_THAT(Succeeded(Luactl({"bench", "--count", "5000", "s", "any", "count"})),
              ContainsRegex("^calls +5000 in [0-9.]+s, 1024 in flight\nrate +[0-9.]+ calls/s\n"
                            "latency +p50 .*ms +p90 .*ms +p99 .*ms +p99.9 .*ms +max .*ms\n"
                            "errors +0\n$"));
  Succeeded(Luactl({"bench", "--count", "3", "--duration", "1h", "s", "count"}));
  EXPECT_EQ(Succeeded(Luactl({"call", "s", "count"})), "5004\n");
  EXPECT_THAT(Succeeded(Luactl({"bench", "--duration", "10ms", "--timeout", "1m", "s", "echo"})),
              EndsWith("errors   0\n"));
}

TEST_F(LuactlBench, CountsErrorsByKind) {
  const ProcessResult text = Luactl({"bench", "--count", "100", "s", "flaky"});
  EXPECT_EQ(text.status, 1);
  EXPECT_THAT(text.out, EndsWith("runtime     25  a\\x1B[2J\\nb\n"));
  EXPECT_THAT(Luactl({"bench", "--json", "--count", "100", "--in-flight", "7", "s", "flaky"}).out,
              AllOf(StartsWith(R"({"type":"bench","calls":100,"failed_calls":25,)"
                               R"("unanswered_calls":0,"in_flight":7,)"),
                    HasSubstr(R"("latency_seconds":{"p50":)"),
                    HasSubstr(R"("errors":[{"kind":"runtime","count":25,)")));
}

TEST_F(LuactlBench, CtrlCPrintsWhatWasMeasured) {
  Process bench =
      daemon_.StartLuactl({"bench", "--duration", "1h", "--in-flight", "3", "s", "stall"});
  AwaitWaiting(3);
  bench.Signal(SIGINT);
  const ProcessResult result = bench.Wait();
  EXPECT_EQ(result.status, 3);
  EXPECT_THAT(result.out, AllOf(StartsWith("calls    10 in"), EndsWith("3 calls unanswered\n")));
  AwaitNoCalls();
}

TEST_F(LuactlBench, LostDaemonPrintsWhatWasMeasured) {
  Process bench =
      daemon_.StartLuactl({"bench", "--duration", "1h", "--in-flight", "3", "s", "stall"});
  AwaitWaiting(3);
  daemon_.Kill();
  const ProcessResult result = bench.Wait();
  EXPECT_EQ(result.status, 4);
  EXPECT_THAT(result.out, StartsWith("calls    10 in"));
}

}  // namespace
}  // namespace luad::test
