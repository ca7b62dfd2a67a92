// Flags, environment variables and the config file.

#include "tests/e2e/api.h"

namespace luad::test {
namespace {

using testing::HasSubstr;

// Starts luad with a private folder and port, in case it fails to refuse.
void ExpectUsageError(std::vector<std::string> flags, const std::string& text,
                      std::map<std::string, std::string> env = {}) {
  const TempDir dir;
  env.emplace("LUAD_DATA_DIR", dir.path());
  env.emplace("LUAD_LISTEN", "127.0.0.1:0");
  flags.insert(flags.begin(), LuadPath());
  const ProcessResult result = RunProgram(flags, {.env = env});
  EXPECT_EQ(result.status, 2) << text;
  EXPECT_THAT(result.err, HasSubstr(text));
}

absl::Status AskFor(const Api& api, const std::string& limits) {
  return api.TryEval(Script("", R"({"limits": {)" + limits + "}}")).status();
}

TEST(Config, PrintsItsVersionAndHelp) {
  const ProcessResult version = RunProgram({LuadPath(), "--version"});
  EXPECT_EQ(version.status, 0);
  EXPECT_EQ(version.out, "luad " LUAD_VERSION "\n");
  const ProcessResult help = RunProgram({LuadPath(), "--help"});
  EXPECT_EQ(help.status, 0);
  EXPECT_THAT(help.out, testing::ContainsRegex("--default-eval-timeout TIME[^[]*\\[1m\\]"));
}

TEST(Config, AFlagBeatsTheEnvironmentWhichBeatsTheFile) {
  TempDir dir;
  const std::string file = dir.Write("luad.toml",
                                     "# Ceilings\r\nmax-cpu = 1s\r\nmax-timeout = \"1s\"\r\n"
                                     "max-memory = 1MiB\r\nlisten = [\"127.0.0.1:0\"]\r\n");
  const Api api({.flags = {"--max-cpu", "3s"},
                 .env = {{"LUAD_CONFIG", file}, {"LUAD_MAX_CPU", "2s"}, {"LUAD_MAX_TIMEOUT", "2s"}},
                 .listen = ""});
  EXPECT_TRUE(Fails(AskFor(api, R"("cpu": "9s")"), Code::kInvalidArgument, "of 3s (--max-cpu)"));
  EXPECT_TRUE(
      Fails(AskFor(api, R"("timeout": "9s")"), Code::kInvalidArgument, "of 2s (--max-timeout)"));
  EXPECT_TRUE(Fails(AskFor(api, R"("memory": 1048577)"), Code::kInvalidArgument,
                    "of 1 MiB (--max-memory)"));
  EXPECT_EQ(AskFor(api, R"("cpu": "3s", "timeout": "2s", "memory": 1048576)"), absl::OkStatus());
}

TEST(Config, ASwitchCanBeTurnedOffAgain) {
  const Api api({.flags = {"--no-auth=false"}, .env = {{"LUAD_NO_AUTH", "1"}}});
  RpcCall call(api.address(), "luad.v1.Luad/Eval", {});
  call.Write("");
  EXPECT_EQ(call.Finish().code(), Code::kUnauthenticated);
}

TEST(Config, DefaultsApplyAndFollowTheirCeilings) {
  const Api api(
      {.flags = {"--default-cpu", "50ms", "--max-memory", "2MiB", "--default-eval-timeout", "1s"}});
  EXPECT_EQ(api.Eval("while true do end").error().kind(), "cpu");
  EXPECT_EQ(api.Eval("return #('x'):rep(1e7)").error().kind(), "memory");
  EXPECT_EQ(api.Eval("task.sleep(1.2)").error().kind(), "timeout");
  EXPECT_FALSE(api.Run("task.sleep(1.2)").back().finished().has_error());
}

TEST(Config, TheDaemonsLimitsApply) {
  const Api api({.flags = {"--max-source", "100", "--max-value", "1KiB", "--max-value-depth", "2",
                           "--max-output", "4", "--max-message", "2MiB", "--max-channels", "1"}});
  EXPECT_EQ(api.TryEval(Script(std::string(101, ' '))).status().code(), Code::kResourceExhausted);
  EXPECT_TRUE(Fails(api.TryEval(Script(std::string(3 << 20, ' '))), Code::kResourceExhausted,
                    "the limit of 2 MiB (--max-message)"));
  EXPECT_EQ(api.Eval("return ('x'):rep(2000)").error().kind(), "value");
  EXPECT_EQ(api.Eval("return {{{}}}").error().kind(), "value");
  EXPECT_TRUE(Is(api.Eval("print('abcdef')"), R"({"output": "abcd", "droppedBytes": 3})"));
  EXPECT_EQ(api.Send(R"({"channel": "a", "value": 1})"), absl::OkStatus());
  EXPECT_EQ(api.Send(R"({"channel": "b", "value": 1})").code(), Code::kResourceExhausted);
}

TEST(Config, JobsAndServicesHaveDefaultsOfTheirOwnWhichFollowTheCeilings) {
  const Api api({.flags = {"--max-cpu", "60ms", "--max-memory", "2MiB", "--default-call-cpu",
                           "40ms", "--default-load-timeout", "500ms"}});
  EXPECT_THAT(Must(api.Wait(api.Submit("while true do end"))).error().message(), HasSubstr("60ms"));
  EXPECT_THAT(Must(api.Wait(api.Submit("return #('x'):rep(1e7)"))).error().message(),
              HasSubstr("2 MiB"));
  api.Deploy("s", "return {spin = function() while true do end end}");
  EXPECT_THAT(Must(api.Call("s", "spin")).error().message(), HasSubstr("40ms"));
  EXPECT_THAT(Must(api.TryDeploy(Version("s", "task.sleep(60)"))).error().message(),
              HasSubstr("500ms"));
  ExpectUsageError({"--max-cpu", "1s", "--default-job-cpu", "2s"}, "is above --max-cpu");
}

TEST(Config, TheStoreAndHttpHaveTheirSettings) {
  Api api({.flags = {"--max-store-key", "4"}});
  EXPECT_FALSE(api.Eval("store.set('four', 4)").has_error());
  EXPECT_TRUE(api.Eval("store.set('five5', 5)").has_error());
  api.Kill();
  api.Restart();
  EXPECT_TRUE(Is(api.Eval("return store.get('four')"), R"({"results": [4]})"));

  ExpectUsageError({"--allow-http", "localhost:port"}, "--allow-http: 'localhost:port': ");
  const TempDir dir;
  const ProcessResult result = RunProgram({LuadPath(), "--listen", "127.0.0.1:0", "--data-dir",
                                           dir.path(), "--http-ca", dir.Path("missing.pem")});
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.err, HasSubstr("missing.pem"));
}

TEST(Config, HttpLimitsMustFitInHalfOfTheOpenFiles) {
  const TempDir dir;
  for (const auto& [flags, text] : std::vector<std::pair<std::vector<std::string>, std::string>>{
           {{"--max-http-requests=513"}, "513 sockets with --max-http-requests 513"},
           {{"--keep-http-connections=512"}, "513 sockets with --keep-http-connections 512"},
           {{"--max-http-requests-per-script=600"},
            "600 sockets with --max-http-requests-per-script 600"},
           {{"--max-http-requests=300", "--keep-http-connections=300"},
            "600 sockets with --max-http-requests 300 and --keep-http-connections 300"}}) {
    std::vector<std::string> argv = {"prlimit",    "--nofile=100:1024",
                                     LuadPath(),   "--listen=127.0.0.1:0",
                                     "--data-dir", dir.path()};
    argv.insert(argv.end(), flags.begin(), flags.end());
    const ProcessResult result = RunProgram(argv);
    EXPECT_EQ(result.status, 2);
    EXPECT_THAT(result.err,
                HasSubstr(text + ", but may have 512, half of the hard limit of 1024 open files"));
  }
}

TEST(Config, SecretsAreReadAsEditorsSaveThem) {
  TempDir dir;
  Api api({.flags = {"--secret", "a=" + dir.Write("a=1", "\xEF\xBB\xBFhunter2\r\n"), "--secret",
                     "default/b=" + dir.Write("b", " two\nlines\n\n"), "--secret",
                     "other/c=" + dir.Write("c", "foreign"), "--log-level", "debug"}});
  EXPECT_TRUE(Is(api.Eval("return script.secret('a'), script.secret('b')"),
                 R"({"results": ["hunter2", " two\nlines\n"]})"));
  EXPECT_THAT(api.Eval("return script.secret('c')").DebugString(),
              testing::Not(HasSubstr("foreign")));
  EXPECT_THAT(api.Stop().err, testing::Not(HasSubstr("hunter2")));
}

TEST(Config, ABadSecretIsRefusedAndNotRepeated) {
  TempDir dir;
  const std::string good = "key=" + dir.Write("good", "x");
  ExpectUsageError({"--secret", "key=hunter2"},
                   "luad: --secret: cannot read the file of the secret 'key': No such file");
  for (const char* bad : {"hunter2", "aHVudGVyMg==", "=file", "/key=file"}) {
    ExpectUsageError({"--secret", bad}, "luad: --secret: expected [NAMESPACE/]NAME=FILE\n");
  }
  ExpectUsageError({"--secret", "key=" + dir.Write("empty", "\n")}, "is empty");
  ExpectUsageError({"--secret", "key=" + dir.Write("wide", "\xff\xfek")}, "UTF-16");
  ExpectUsageError({"--secret", "key=" + dir.Write("huge", std::string(2 << 20, 'x'))}, "1 MiB");
  ExpectUsageError({"--secret", good, "--secret", "default/" + good}, "given twice");
}

TEST(Config, LuaPathOffersModules) {
  TempDir dir;
  dir.Write("one/a.lua", "return 1");
  dir.Write("two/b.lua", "return 2");
  const Api api({.env = {{"LUAD_LUA_PATH", dir.Path("one") + "," + dir.Path("two")}}});
  EXPECT_TRUE(Is(api.Eval("return require('a') + require('b')"), R"({"results": [3]})"));
}

TEST(Config, BadValuesNameTheirSource) {
  ExpectUsageError({"--nonsense"}, "--nonsense");
  ExpectUsageError({"--threads", "0"}, "--threads: '0': expected a whole number");
  ExpectUsageError({"--threads", "1", "--threads", "2"}, "--threads takes one value");
  ExpectUsageError({"--no-auth=yes"}, "expected true, false, 1 or 0");
  ExpectUsageError({"--default-cpu", "10"}, "--default-cpu: '10': expected a time");
  ExpectUsageError({"--log-level", "loud"}, "expected debug, info, warn or error");
  ExpectUsageError({"--lua-path", LuadPath()}, "no such folder");
  for (const char* size : {"-1", "0", "MiB", "1.5GiB", "010", "99999999999EiB"}) {
    ExpectUsageError({std::string("--max-memory=") + size}, "expected a whole size");
  }
  for (const char* address : {"7070", "127.0.0.1:70000", "name.invalid:0", "unix:"}) {
    ExpectUsageError({"--listen", address}, std::string("--listen: '") + address);
  }
  ExpectUsageError({}, "LUAD_TOKEN is empty", {{"LUAD_TOKEN", ""}});
  ExpectUsageError({}, "LUAD_NO_AUTH: 'no'", {{"LUAD_NO_AUTH", "no"}});
  ExpectUsageError({}, "LUAD_PLAINTEXT is empty", {{"LUAD_PLAINTEXT", ""}});

  TempDir dir;
  ExpectUsageError({"--config", dir.Path("missing")}, "there is no file");
  ExpectUsageError({"--config", dir.Write("a", "treads = 2")}, "a: treads is not a setting");
  ExpectUsageError({"--config", dir.Write("b", "no-auth = off")}, "b: no-auth: 'off'");
  ExpectUsageError({"--config", dir.Write("c", "[luad]\nthreads = 1")}, "luad.threads is not a");
}

TEST(Config, SettingsMustAgree) {
  ExpectUsageError({"--default-cpu", "2h"}, "--default-cpu (2h) is above --max-cpu (1h)");
  ExpectUsageError({"--max-value", "64MiB"}, "--max-message (32 MiB) is too small");
  for (const char* address : {"0.0.0.0:0", "[::]:0"}) {
    ExpectUsageError({"--listen", address}, "pass --plaintext");
    ExpectUsageError({"--listen", address, "--plaintext", "--no-auth"}, "--no-auth is refused");
    ExpectUsageError({"--listen", address, "--tls-cert", "c", "--tls-key", "k", "--tls-client-ca",
                      "a", "--no-auth"},
                     "--no-auth is refused");
  }
  ExpectUsageError({"--tls-cert", "c"}, "--tls-cert and --tls-key must be given together");
  ExpectUsageError({"--tls-key", "k"}, "--tls-cert and --tls-key must be given together");
  ExpectUsageError({"--tls-client-ca", "a"}, "--tls-client-ca needs --tls-cert");
}

TEST(Config, NamespacesAndTheirShareAreChecked) {
  ExpectUsageError({"--secret", "a b/key=file"}, "--secret: a namespace's name must have");
  ExpectUsageError({"--allow-http", "a b=127.0.0.1:1"}, "a namespace's name must have");
  for (const char* share : {"0", "101%", "0.5", "%"}) {
    ExpectUsageError({"--namespace-share", share}, "expected a whole percentage");
  }
}

}  // namespace
}  // namespace luad::test
