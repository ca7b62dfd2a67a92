// deploy, undeploy, services and call, and logs and inspect for a service.

#include <csignal>

#include "tests/e2e/luactl_testing.h"

namespace luad::test {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::EndsWith;
using ::testing::Not;
using ::testing::StartsWith;

constexpr const char* kCalc = R"(return {
  add = function(a, b) return a + b end,
  echo = function(...) return ... end,
  fail = function() error({code = 7}) end,
  nap = function() print("napping") task.sleep(1000) end,
  say = function(text) print(text) log.warn(text) end,
  spin = function() while true do end end,
})";

class LuactlService : public LuactlTest {
 protected:
  void DeployCalc() { Succeeded(Luactl({"deploy", "--cpu", "200ms", "calc", "-"}, kCalc)); }

  ProcessResult Deploy(std::string_view source) {
    dir_.Write("main.lua", source);
    return Luactl({"deploy", "calc", "main.lua"});
  }
};

TEST_F(LuactlService, DeployTakesModulesArgumentsAndWorkers) {
  dir_.Write("app/main.lua", "local n = ... return {get = function() return n + require 'm' end}");
  dir_.Write("app/m.lua", "return 40");
  EXPECT_EQ(Succeeded(Luactl({"deploy", "--json", "app", "app/main.lua", "1"})),
            "deployed app version 1: get\n");
  EXPECT_EQ(Succeeded(Luactl({"call", "app", "get"})), "41\n");
  EXPECT_EQ(Succeeded(Luactl({"deploy", "app", "--workers", "2", "--json", "app/main.lua", "2"})),
            "deployed app version 2 on 2 workers: get\n");
  EXPECT_EQ(Succeeded(Luactl({"call", "app", "get"})), "42\n");
  EXPECT_EQ(Luactl({"deploy", "app", "app/main.lua", "--workers=2"}).err,
            "luactl: --workers=2 goes to the script; flags for luactl come before FILE\n");
}

TEST_F(LuactlService, FailedDeployShowsWhatItPrintedAndChangesNothing) {
  DeployCalc();
  const ProcessResult result = Deploy("print('a') log.info('b')\nerror('c')");
  EXPECT_EQ(result.status, 1);
  EXPECT_EQ(result.out, "a\n");
  EXPECT_THAT(result.err, StartsWith("[info] b\nerror (runtime): main.lua:2: c\n"));
  EXPECT_THAT(Failed(1, Deploy("return 1")), HasSubstr("table"));
  EXPECT_THAT(Failed(1, Deploy("return {")), StartsWith("error (syntax): main.lua:1:"));
  EXPECT_THAT(Failed(3, Luactl({"deploy", "--timeout", "50ms", "calc", "-"}, "task.sleep(1000)")),
              StartsWith("error (timeout): "));
  EXPECT_THAT(Failed(4, Luactl({"deploy", "a b", "-"}, kCalc)), HasSubstr("letters"));
  EXPECT_EQ(Succeeded(Luactl({"call", "calc", "add", "2", "3"})), "5\n");
}

TEST_F(LuactlService, CallCarriesExactValuesWithFlagsAnywhere) {
  DeployCalc();
  EXPECT_EQ(Succeeded(Luactl({"call", "calc", "echo", "-5", "9007199254740993", "[1,2]",
                              "--timeout", "1m", "null", "word", "@-", "--", "--flag"},
                             "{\"a\": 1.0}")),
            "-5\n9007199254740993\n[1,2]\nnull\n\"word\"\n{\"a\":1.0}\n\"--flag\"\n");
  EXPECT_EQ(Succeeded(Luactl({"call", "calc", "add", "1", "2", "-o", "json"})),
            "{\"type\":\"result\",\"value\":3}\n");
}

TEST_F(LuactlService, CallFailsAsRunDoes) {
  DeployCalc();
  EXPECT_THAT(Failed(1, Luactl({"call", "calc", "fail"})), HasSubstr("value: {\"code\":7}"));
  EXPECT_THAT(Failed(3, Luactl({"call", "calc", "spin"})), StartsWith("error (cpu): "));
  EXPECT_THAT(Failed(3, Luactl({"call", "--timeout", "50ms", "calc", "nap"})),
              StartsWith("error (timeout): "));
  EXPECT_THAT(Failed(4, Luactl({"call", "calc", "mul"})), HasSubstr("'mul'"));
  EXPECT_THAT(Failed(4, Luactl({"call", "clac", "add"})), HasSubstr("'clac'"));
  EXPECT_THAT(Failed(2, Luactl({"call", "calc", "add", "1", "None"})), HasSubstr("argument 2"));
}

TEST_F(LuactlService, InspectShowsACallUntilCtrlCCancelsIt) {
  DeployCalc();
  Process call = daemon_.StartLuactl({"call", "calc", "nap"});
  const auto napping = [&] {
    return Succeeded(Luactl({"inspect", "calc"})).find("task.sleep") != std::string::npos;
  };
  ASSERT_TRUE(Eventually(napping));
  call.Signal(SIGINT);
  EXPECT_EQ(call.Wait().status, 3);
  EXPECT_TRUE(Eventually([&] { return !napping(); }));
}

TEST_F(LuactlService, ListShowsCountsUntilUndeploy) {
  DeployCalc();
  Succeeded(Luactl({"call", "calc", "echo"}));
  Failed(1, Luactl({"call", "calc", "fail"}));
  EXPECT_THAT(
      Succeeded(Luactl({"services"})),
      ContainsRegex("\ncalc +1  running +[0-9.]+m?s +2 +1 +0  add,echo,fail,nap,say,spin\n"));
  EXPECT_THAT(Succeeded(Luactl({"services", "-o", "json"})),
              AllOf(StartsWith(R"({"type":"service","name":"calc","version":1,"state":"running")"),
                    HasSubstr(R"("functions":["add","echo","fail","nap","say","spin"])"),
                    HasSubstr(R"("calls":2,"failed_calls":1,"calls_in_flight":0,"restarts":0})")));
  EXPECT_EQ(Succeeded(Luactl({"undeploy", "calc"})), "undeployed calc\n");
  EXPECT_EQ(Succeeded(Luactl({"services", "-o", "json"})), "");
  EXPECT_THAT(Failed(4, Luactl({"undeploy", "calc"})), HasSubstr("'calc'"));
}

TEST_F(LuactlService, OneThatIsDownSaysWhyAndNotThatTheDaemonIs) {
  Succeeded(Deploy(R"(task.spawn(function()
    channel.open("die"):recv() error("a\27[2J\nb", 0)
  end)
  return {f = function() end})"));
  Succeeded(Luactl({"send", "--lines", "die"}, std::string(20, '\n')));
  ProcessResult call;
  ASSERT_TRUE(Eventually([&] { return (call = Luactl({"call", "calc", "f"})).status == 4; }));
  EXPECT_THAT(call.err, AllOf(HasSubstr("a\\x1B[2J\n  | b"), Not(HasSubstr("cannot reach"))));
  EXPECT_THAT(Succeeded(Luactl({"services"})), EndsWith("a\\x1B[2J\\nb\n"));
}

TEST_F(LuactlService, LogsFollowUntilUndeploy) {
  DeployCalc();
  Succeeded(Luactl({"call", "calc", "say", "one"}));
  Process logs = daemon_.StartLuactl({"logs", "-f", "calc"});
  logs.WaitForOut("one\n");
  Succeeded(Luactl({"call", "calc", "say", "two"}));
  logs.WaitForErr("[warn] two\n");
  EXPECT_THAT(Luactl({"logs", "-t", "calc"}).out,
              ContainsRegex("^[-0-9]{10}T[0-9:.]{12}Z one\n[-0-9]{10}T[0-9:.]{12}Z two\n$"));
  EXPECT_THAT(Failed(4, Luactl({"wait", "calc"})), HasSubstr("'calc'"));
  Succeeded(Luactl({"undeploy", "calc"}));
  EXPECT_EQ(logs.Wait().status, 0);
  EXPECT_EQ(logs.Out(), "one\ntwo\n");
}

}  // namespace
}  // namespace luad::test
