// submit, wait, logs, cancel, ps and inspect.

#include <csignal>

#include "tests/e2e/luactl_terminal.h"
#include "tests/e2e/luactl_testing.h"

namespace luad::test {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::EndsWith;
using ::testing::Not;
using ::testing::StartsWith;

// Reports progress, and ends when it is sent a value.
constexpr const char* kGated = R"(print("before") script.progress(1, 4)
local value = channel.open("gate"):recv()
print("after") return value)";

class LuactlJob : public LuactlTest {
 protected:
  std::string Submit(const std::string& source, std::vector<std::string> words = {"-"}) {
    words.insert(words.begin(), "submit");
    const std::string line = Succeeded(Luactl(words, source));
    EXPECT_EQ(line.find('\n'), line.size() - 1);
    return line.substr(0, line.size() - 1);
  }

  void OpenGate() { Succeeded(Luactl({"send", "gate", "7"})); }

  // With only the data folder to go by, which tells the new port after a restart.
  Process Discovering(std::vector<std::string> args) {
    args.insert(args.begin(), LuactlPath());
    return Process(args, {.env = {{"XDG_STATE_HOME", daemon_.state_home()}}});
  }
};

TEST_F(LuactlJob, WaitPrintsResultsAndLogsPrintsAllThatRunWould) {
  dir_.Write("m.lua", "return 'm'");
  dir_.Write("job.lua",
             R"(print("\xff") log.info("a\nb") script.emit({1}) return require "m", ...)");
  const std::string id = Submit("", {"--json", "job.lua", "1.0"});
  for (int time = 0; time < 2; ++time) EXPECT_EQ(Succeeded(Luactl({"wait", id})), "\"m\"\n1.0\n");
  const ProcessResult run = Luactl({"run", "--json", "job.lua", "1.0"});
  for (const ProcessResult& logs : {Luactl({"logs", id}), Luactl({"logs", "-f", id})}) {
    EXPECT_EQ(logs.status, 0);
    EXPECT_EQ(logs.out, run.out);
    EXPECT_EQ(logs.err, run.err);
  }
  EXPECT_THAT(Succeeded(Luactl({"logs", "-o", "json", id})),
              ContainsRegex(R"(\{"type":"emitted","value":\[1\],"number":3,"time":"[^"]+Z"\})"));
  EXPECT_EQ(Succeeded(Luactl({"cancel", id})), id + " had already ended: done\n");
}

TEST_F(LuactlJob, WaitExitsAsRunWould) {
  const std::string failing = "task.sleep(0.1) error({code = 7})";
  const std::string id = Submit(failing);
  const std::string shown = Failed(1, Luactl({"run", "-"}, failing));
  EXPECT_EQ(Failed(1, Luactl({"wait", id})), shown);
  EXPECT_EQ(Failed(0, Luactl({"logs", id})), shown);
  EXPECT_THAT(Failed(3, Luactl({"wait", Submit("while true do end", {"--cpu", "50ms", "-"})})),
              StartsWith("error (cpu): "));
}

TEST_F(LuactlJob, LeavingNeverCancels) {
  const std::string id = Submit(kGated);
  for (const char* verb : {"wait", "logs"}) {
    std::vector<std::string> words = {verb, id};
    if (words[0] == "logs") words.emplace_back("-f");
    Process process = daemon_.StartLuactl(words);
    process.WaitForErr("progress: 1/4 (25%)\n");
    process.Signal(SIGINT);
    EXPECT_EQ(process.Wait().status, 3);
    EXPECT_THAT(process.Err(), ContainsRegex("^progress[^\n]*\nluactl: stopped .* cancelled\n$"));
  }
  for (const char* timeout : {"0", "50ms"}) {
    EXPECT_THAT(Failed(3, Luactl({"wait", "--timeout", timeout, id})), HasSubstr("timed out"));
  }
  OpenGate();
  EXPECT_EQ(Luactl({"wait", id}).out, "7\n");
  EXPECT_EQ(Succeeded(Luactl({"wait", "--timeout", "0", id})), "7\n");
}

TEST_F(LuactlJob, CancelEndsIt) {
  const std::string id = Submit("task.sleep(1000)");
  EXPECT_EQ(Succeeded(Luactl({"cancel", id})), "cancelled " + id + "\n");
  EXPECT_THAT(Failed(3, Luactl({"wait", id})), StartsWith("error (cancelled): "));
  EXPECT_EQ(Succeeded(Luactl({"cancel", "-o", "json", id})),
            R"({"type":"ended","id":")" + id + "\",\"state\":\"cancelled\"}\n");
}

TEST_F(LuactlJob, UnknownIdIsNamed) {
  for (const char* verb : {"wait", "logs", "cancel", "inspect"}) {
    EXPECT_THAT(Failed(4, Luactl({verb, "nope"})), HasSubstr("'nope'")) << verb;
    EXPECT_THAT(Failed(2, Luactl({verb, "\xFF"})), HasSubstr("not UTF-8")) << verb;
  }
}

TEST_F(LuactlJob, LogsReportACut) {
  const std::string id = Submit("for i = 1, 100 do print(('x'):rep(60000)) end print('last')");
  Succeeded(Luactl({"wait", id}));
  const ProcessResult logs = Luactl({"logs", id});
  EXPECT_THAT(logs.err,
              ContainsRegex("^luactl: cut here: the daemon did not keep [0-9]+ events\n$"));
  EXPECT_TRUE(logs.out.ends_with("x\nlast\n"));
}

TEST_F(LuactlJob, FollowersResumeAfterARestart) {
  const std::string id = Submit(kGated, {"--restart", "-"});
  Process logs = Discovering({"logs", "-f", id});
  Process wait = Discovering({"wait", id});
  logs.WaitForOut("before\n");
  wait.WaitForErr("progress: 1/4");
  daemon_.Restart();
  OpenGate();
  EXPECT_EQ(logs.Wait().status, 0);
  EXPECT_EQ(logs.Out(), "before\nbefore\nafter\n7\n");
  EXPECT_THAT(logs.Err(), HasSubstr("luactl: lost the daemon; waiting up to 30s for it\n"));
  EXPECT_EQ(wait.Wait().status, 0);
  EXPECT_EQ(wait.Out(), "7\n");
}

TEST_F(LuactlJob, WaitOutlastsACrashForABoundedTime) {
  const std::string id = Submit(kGated);
  Process patient = Discovering({"wait", id});
  Process hasty = Discovering({"wait", "--reconnect", "300ms", id});
  patient.WaitForErr("progress: 1/4");
  hasty.WaitForErr("progress: 1/4");
  daemon_.Kill();
  EXPECT_THAT(Failed(4, hasty.Wait()), HasSubstr("cannot reach a daemon at " + daemon_.address()));
  daemon_.Restart();
  EXPECT_THAT(Failed(3, patient.Wait()), HasSubstr("error (interrupted): "));
}

TEST_F(LuactlJob, PsListsLiveScriptsAndWithAllTheEndedJobs) {
  dir_.Write("a\n\x1B[2J.lua", "return 1");
  const std::string ended = Submit("", {"a\n\x1B[2J.lua"});
  Succeeded(Luactl({"wait", ended}));
  const std::string live = Submit(kGated);
  std::string table;
  ASSERT_TRUE(Eventually([&] {
    table = Succeeded(Luactl({"ps"}));
    return table.find("25%") != std::string::npos;
  }));
  EXPECT_THAT(table, AllOf(ContainsRegex("\n" + live + "  job +running .*iB +25%  stdin\n$"),
                           Not(HasSubstr(ended))));
  EXPECT_THAT(Succeeded(Luactl({"ps", "-a"})), AllOf(HasSubstr("stdin\n" + ended + "  job   done "),
                                                     EndsWith("a\\n\\x1B[2J.lua\n")));
  EXPECT_THAT(Succeeded(Luactl({"ps", "-o", "json"})),
              AllOf(StartsWith(R"({"type":"script","id":")" + live + R"(","kind":"job",)"),
                    EndsWith("\"done\":1,\"total\":4}\n")));
}

TEST_F(LuactlJob, InspectGroupsEqualStacksOfABusyJob) {
  const std::string id = Submit(R"(local function nap() task.sleep(1000) end
    for i = 1, 25 do task.spawn(nap) end
    task.yield() print("ready")
    while true do end)");
  daemon_.StartLuactl({"logs", "-f", id}).WaitForOut("ready");
  EXPECT_THAT(
      Succeeded(Luactl({"inspect", id})),
      AllOf(ContainsRegex("\n\n1 task:\n  the main task [a-z ]+\n  stack:\n    stdin:4: in main"),
            ContainsRegex("\n\n25 tasks:\n(  task [0-9]+ waits in task.sleep, since [0-9:]{8} "
                          "\\([0-9.]+m?s\\)\n){10}  and 15 more\n  stack:\n    stdin:1: ")));
  EXPECT_THAT(Succeeded(Luactl({"inspect", "-o", "json", id})),
              AllOf(HasSubstr("\n{\"type\":\"stack\",\"count\":25,\"traceback\":\"stdin:1: "),
                    HasSubstr(R"("state":"waits in task.sleep","waited_seconds":)")));
}

TEST_F(LuactlJob, BarStaysBelowThePrintedLinesAndGoes) {
  const std::string bar = "[######                  ] 1/4 (25%)";
  const auto expect = [&](const std::vector<std::string>& words, const std::string& before,
                          const std::string& after) {
    Terminal terminal(daemon_, words);
    terminal.WaitFor(bar);
    EXPECT_EQ(terminal.Screen(), before + bar);
    OpenGate();
    EXPECT_EQ(terminal.Wait(), 0);
    EXPECT_EQ(terminal.Screen(), before + after);
  };
  expect({"eval", kGated}, "before\n", "after\n7\n");
  expect({"logs", "-f", Submit(kGated)}, "[out] before\n", "[out] after\n7\n");
  expect({"wait", Submit(kGated)}, "", "7\n");
}

TEST_F(LuactlJob, BarNeverReachesRedirectedOutput) {
  Terminal terminal(daemon_, {"logs", "-f", Submit(kGated)}, ">" + dir_.Path("out"));
  terminal.WaitFor("] 1/4 (25%)");
  OpenGate();
  EXPECT_EQ(terminal.Wait(), 0);
  EXPECT_EQ(terminal.Screen(), "");
  EXPECT_EQ(ReadFile(dir_.Path("out")), "before\nafter\n7\n");
}

}  // namespace
}  // namespace luad::test
