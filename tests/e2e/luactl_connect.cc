// Finding the daemon and its token, and what needs no daemon.

#include <csignal>

#include "tests/e2e/luactl_testing.h"

namespace luad::test {
namespace {

using ::testing::AllOf;
using LuactlConnect = LuactlTest;

// Runs luactl with no LUAD_ variable, so that it has only this state folder to go by.
ProcessResult Discovering(const std::string& state_home, std::vector<std::string> args) {
  args.insert(args.begin(), LuactlPath());
  return RunProgram(std::move(args), {.env = {{"XDG_STATE_HOME", state_home}}});
}

// Runs luactl for a socket at which nobody listens.
ProcessResult Alone(std::vector<std::string> args) {
  const TempDir dir;
  args.insert(args.begin(), {"--addr", "unix:" + dir.Path("socket")});
  return Discovering(dir.path(), std::move(args));
}

TEST(LuactlAlone, ExplainsItself) {
  EXPECT_EQ(Succeeded(Alone({"--version"})), "luactl " LUAD_VERSION "\n");
  const std::string overview = Succeeded(Alone({"--help"}));
  EXPECT_THAT(overview, HasSubstr("Exit status"));
  for (const std::string verb :
       {"run", "eval", "repl", "check", "deploy", "undeploy", "services", "call", "submit", "wait",
        "logs", "cancel", "ps", "inspect", "send", "recv", "token", "bench"}) {
    EXPECT_THAT(overview, HasSubstr("\n  " + verb + " "));
    const std::string help = Succeeded(Alone({verb, "--help"}));
    EXPECT_THAT(help, AllOf(HasSubstr("luactl " + verb), HasSubstr("Example")));
    EXPECT_EQ(Succeeded(Alone({"help", verb})), help);
  }
}

TEST(LuactlAlone, MisuseExitsWithTwo) {
  EXPECT_THAT(Failed(2, Alone({})), HasSubstr("Commands:"));
  EXPECT_THAT(Failed(2, Alone({"rnu"})), HasSubstr("unknown command 'rnu'"));
  EXPECT_THAT(Failed(2, Alone({"run"})), HasSubstr("FILE is required; see 'luactl run --help'"));
  EXPECT_THAT(Failed(2, Alone({"eval", "--cpu", "5", "1"})), HasSubstr("--cpu: '5' is not"));
  EXPECT_THAT(Failed(2, Alone({"eval", "-o", "xml", "1"})), HasSubstr("xml"));
  EXPECT_THAT(Failed(2, Alone({"eval", "--addr", "7070", "1"})), HasSubstr("HOST:PORT"));
  for (const std::string verb :
       {"deploy", "undeploy", "call", "submit", "wait", "logs", "cancel", "inspect"}) {
    EXPECT_THAT(Failed(2, Alone({verb})), HasSubstr(" is required; see 'luactl " + verb));
  }
  for (const std::string verb : {"services", "ps", "repl"}) {
    EXPECT_THAT(Failed(2, Alone({verb, "x"})), HasSubstr("unexpected operand 'x'"));
  }
  EXPECT_THAT(Failed(2, Alone({"deploy", "--workers", "0", "a", "-"})), HasSubstr("above 0"));
  EXPECT_THAT(Failed(2, Alone({"call", "a", "f", "--timeot", "1s"})), HasSubstr("'--timeot'"));
}

TEST(LuactlAlone, NoDaemonExitsWithFour) {
  const std::vector<std::vector<std::string>> commands = {
      {"eval", "1"}, {"check", "-"},     {"send", "c", "1"},  {"recv", "c"},
      {"repl"},      {"call", "s", "f"}, {"logs", "-f", "s"}, {"wait", "j"},
      {"ps"},        {"bench", "s", "f"}};
  for (const auto& command : commands) {
    EXPECT_THAT(Failed(4, Alone(command)), HasSubstr("cannot reach a daemon at unix:"));
  }
  EXPECT_THAT(Failed(4, Alone({"token"})), HasSubstr("no daemon is running"));
}

TEST_F(LuactlConnect, FindsTheDefaultFoldersDaemon) {
  ASSERT_EQ(Succeeded(Discovering(daemon_.state_home(), {"token"})), daemon_.token() + "\n");
  EXPECT_EQ(Succeeded(Discovering(daemon_.state_home(), {"eval", "1"})), "1\n");
}

TEST_F(LuactlConnect, ReachesAUnixSocket) {
  const Daemon other({.listen = "unix:" + dir_.Path("my socket")});
  EXPECT_EQ(Succeeded(Discovering(other.state_home(), {"--addr", other.address(), "eval", "1"})),
            "1\n");
}

TEST_F(LuactlConnect, FoundTokenNeverGoesToAnotherDaemon) {
  // This one would accept the token, were it sent.
  const Daemon other({.env = {{"LUAD_TOKEN", daemon_.token()}}});
  EXPECT_THAT(
      Failed(4, Discovering(daemon_.state_home(), {"--addr", other.address(), "eval", "1"})),
      AllOf(HasSubstr("none was sent"), HasSubstr(daemon_.address() + " alone")));
}

TEST_F(LuactlConnect, KilledDaemonEndsTheRunAndLeavesNoTokenInUse) {
  Process run = daemon_.StartLuactl({"eval", "print('ready') task.sleep(math.huge)"});
  run.WaitForOut("ready");
  daemon_.process().Signal(SIGKILL);
  daemon_.process().Wait();
  EXPECT_EQ(run.Wait().status, 4);
  EXPECT_THAT(run.Err(), HasSubstr(daemon_.address()));
  EXPECT_THAT(Failed(4, Discovering(daemon_.state_home(), {"--addr", daemon_.address(), "token"})),
              HasSubstr("no daemon is running"));
}

TEST_F(LuactlConnect, ShutdownInterruptsTheScript) {
  Process run = daemon_.StartLuactl({"eval", "print('ready') task.sleep(math.huge)"});
  run.WaitForOut("ready");
  daemon_.Stop();
  EXPECT_EQ(run.Wait().status, 3);
  EXPECT_THAT(run.Err(), HasSubstr("error (interrupted)"));
}

TEST_F(LuactlConnect, ADaemonThatStopsIsNotCalledUnreachable) {
  Succeeded(Luactl({"deploy", "s", "-"}, "print('ready') return {}"));
  Process logs = daemon_.StartLuactl({"logs", "-f", "--reconnect", "0", "s"});
  logs.WaitForOut("ready");
  // Only the call that follows can show this.
  Succeeded(Luactl({"deploy", "s", "-"}, "print('again') return {}"));
  logs.WaitForOut("again");
  daemon_.Stop();
  EXPECT_EQ(logs.Wait().status, 4);
  EXPECT_THAT(logs.Err(), HasSubstr("is unavailable: the daemon is shutting down"));
}

TEST_F(LuactlConnect, TokenFileComesBeforeTheVariable) {
  const ProcessOptions wrong = {.env = {{"LUAD_TOKEN", "wrong"}}};
  EXPECT_THAT(Failed(4, daemon_.Luactl({"eval", "1"}, wrong)),
              ::testing::ContainsRegex(
                  "refused the token: the token is not valid[^\n]*\n.*it came from LUAD_TOKEN"));
  const std::string file = dir_.Write("token", daemon_.token() + "\r\n");
  EXPECT_EQ(Succeeded(daemon_.Luactl({"eval", "--token-file", file, "1"}, wrong)), "1\n");
}

TEST_F(LuactlConnect, NeedsNoTokenWhereNoneIsAskedFor) {
  const Daemon open({.flags = {"--no-auth"}});
  EXPECT_EQ(Succeeded(Discovering(dir_.path(), {"--addr", open.address(), "eval", "1"})), "1\n");
}

TEST_F(LuactlConnect, LoopbackIgnoresTheProxy) {
  // The daemon is no proxy, so a call through it would fail.
  const std::string proxy = "http://" + daemon_.address();
  EXPECT_EQ(Succeeded(daemon_.Luactl(
                {"eval", "1"},
                {.env = {{"grpc_proxy", proxy}, {"no_grpc_proxy", ""}, {"no_proxy", ""}}})),
            "1\n");
}

}  // namespace
}  // namespace luad::test
