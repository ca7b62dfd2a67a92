// run, eval and check.

#include <sys/wait.h>

#include <csignal>
#include <filesystem>

#include "tests/e2e/luactl_testing.h"

namespace luad::test {
namespace {

using namespace std::string_literals;
using ::testing::AllOf;
using ::testing::StartsWith;

using LuactlRun = LuactlTest;
using LuactlEval = LuactlTest;
using LuactlCheck = LuactlTest;

// Sends "yes" to the channel "closed" when the script is stopped.
constexpr const char* kCloser = R"(local _ <close> = setmetatable({}, {__close = function()
  channel.open("closed"):send("yes") print("closed")
end}) )";

TEST_F(LuactlRun, PassesEverythingAfterTheFileUntouched) {
  dir_.Write("args.lua", "return arg[0], #arg, ...");
  EXPECT_EQ(Succeeded(Luactl({"run", "--cpu", "1s", "args.lua", "1", "--help", "--", "[1,2]", "",
                              "@x", "\xFF"})),
            R"("args.lua"
7
"1"
"--help"
"--"
"[1,2]"
""
"@x"
"\xFF"
)");
}

TEST_F(LuactlRun, ReadsStandardInput) {
  EXPECT_EQ(Succeeded(Luactl({"run", "-", "a"}, "print(...)")), "a\n");
}

TEST_F(LuactlRun, ReadsArgumentsAsValues) {
  dir_.Write("value.json", "\xEF\xBB\xBF{\"b\": [],\r\n\"a\": null}\r\n");
  EXPECT_EQ(Succeeded(Luactl(
                {"eval", "--json", "...", "9007199254740993", "1.0", "word", "@value.json", "@-"},
                "[true]")),
            "9007199254740993\n1.0\n\"word\"\n{\"a\":null,\"b\":[]}\n[true]\n");
  EXPECT_THAT(Failed(2, Luactl({"eval", "--json", "print(1)", "1", "{\"a\":"})),
              HasSubstr("argument 2: bad JSON at line 1, column 6"));
  EXPECT_THAT(Failed(2, Luactl({"run", "--json", "-", "@-"}, "return 1")),
              HasSubstr("has been read already"));
}

TEST_F(LuactlRun, KeepsResultsAndMessagesApart) {
  const ProcessResult result = RunFile(
      "print('a') log.warn('b\\27[0m\\nc') script.emit({1}) script.progress(1, 2) return 'd'");
  EXPECT_EQ(result.status, 0);
  EXPECT_EQ(result.out, "a\n[1]\n\"d\"\n");
  EXPECT_EQ(result.err, "[warn] b\\x1B[0m\n  | c\nprogress: 1/2 (50%)\n");
}

TEST_F(LuactlRun, PrintsJsonLines) {
  const std::string out = Succeeded(Luactl({"-o", "json", "eval", "print('a') return 1, 0/0"}));
  EXPECT_THAT(out, StartsWith(R"({"type":"started","id":")"));
  EXPECT_THAT(out, HasSubstr(R"(
{"type":"output","text":"a\n"}
{"type":"result","value":1}
{"type":"result","lua":"0/0"}
{"type":"finished","ok":true,)"));

  const ProcessResult failed = Luactl({"eval", "-o", "json", "error('x', 0)"});
  EXPECT_EQ(failed.status, 1);
  EXPECT_THAT(failed.out, HasSubstr(R"({"type":"error","kind":"runtime","message":"x",)"));
}

TEST_F(LuactlRun, ShowsOutputWhileTheScriptRuns) {
  Process run =
      daemon_.StartLuactl({"eval", "io.write('name? ') print(channel.open('in'):recv())"});
  run.WaitForOut("name? ");
  Succeeded(Luactl({"send", "in", "Ada"}));
  EXPECT_EQ(Succeeded(run.Wait()), "name? Ada\n");
}

TEST_F(LuactlRun, CarriesMoreThanGrpcDoesByDefault) {
  const std::string big(6 << 20, 'x');
  EXPECT_TRUE(Succeeded(Luactl({"eval", "--json", "print(...) return ...", "@-"},
                               '"' + big + '"')) == big + "\n\"" + big + "\"\n");
}

TEST_F(LuactlRun, CtrlCCancelsAndShowsWhatCloseHandlersPrint) {
  for (const char* busy : {"task.sleep(math.huge)", "while true do end"}) {
    Process run = daemon_.StartLuactl({"eval", "--cpu", "1m", kCloser + "print('ready') "s + busy});
    run.WaitForOut("ready");
    run.Signal(SIGINT);
    EXPECT_EQ(run.Wait().status, 3);
    EXPECT_EQ(run.Out(), "ready\nclosed\n");
    EXPECT_THAT(run.Err(), StartsWith("error (cancelled): "));
    EXPECT_EQ(Succeeded(Luactl({"recv", "--timeout", "1m", "closed"})), "\"yes\"\n");
  }
}

TEST_F(LuactlRun, CtrlCLeavesADaemonThatDoesNotAnswer) {
  const std::vector<std::string> words = {"eval", "print('ready') task.sleep(math.huge)"};
  Process once = daemon_.StartLuactl(words);
  Process again = daemon_.StartLuactl(words);
  once.WaitForOut("ready");
  again.WaitForOut("ready");
  daemon_.process().Signal(SIGSTOP);
  waitpid(daemon_.process().pid(), nullptr, WUNTRACED);
  once.Signal(SIGINT);
  EXPECT_TRUE(Eventually([&] {
    again.Signal(SIGINT);
    return !again.Running();
  }));
  EXPECT_EQ(again.Wait().status, 3);
  EXPECT_EQ(again.Err(), "luactl: interrupted\n");
  EXPECT_EQ(once.Wait().status, 3);
  EXPECT_THAT(once.Err(), HasSubstr("has not ended"));
  daemon_.process().Signal(SIGCONT);
}

TEST_F(LuactlRun, ClosedPipeEndsItQuietly) {
  dir_.Write("yes.lua", kCloser + "while true do print('y') end"s);
  EXPECT_EQ(Succeeded(Shell("luactl run yes.lua | head -n 1; echo $?")), "y\n3\n");
  EXPECT_EQ(Succeeded(Luactl({"recv", "--timeout", "1m", "closed"})), "\"yes\"\n");
}

TEST_F(LuactlRun, LostOutputIsAnError) {
  EXPECT_THAT(Failed(2, Shell("luactl eval 1 > /dev/full")), HasSubstr("No space left"));
  EXPECT_THAT(Failed(2, Shell("luactl eval 1 >&-")), HasSubstr("cannot write to standard output"));
}

TEST_F(LuactlRun, FailureShowsItsValueAndTraceback) {
  EXPECT_THAT(Failed(1, RunFile("local function f()\n  error({code = 7})\nend\nf()")),
              AllOf(StartsWith("error (runtime): "), HasSubstr("\n  value: {\"code\":7}\n"),
                    HasSubstr("    main.lua:2:"), HasSubstr("    main.lua:4:")));
  EXPECT_THAT(Failed(1, Eval("channel.new():recv()")), StartsWith("error (deadlock): "));
}

TEST_F(LuactlRun, LimitsEndIt) {
  EXPECT_THAT(Failed(3, Luactl({"eval", "--cpu", "50ms", "while true do end"})),
              StartsWith("error (cpu): "));
  EXPECT_THAT(Failed(3, Luactl({"eval", "--memory", "2MiB", "#('x'):rep(20 << 20)"})),
              StartsWith("error (memory): "));
  EXPECT_THAT(Failed(3, Luactl({"eval", "--timeout", "50ms", "task.sleep(1000)"})),
              StartsWith("error (timeout): "));
}

TEST_F(LuactlRun, BadFilesNameTheCauseAndTheDaemonCarriesOn) {
  EXPECT_THAT(Failed(1, RunFile("print(1)\nx = = 1")), StartsWith("error (syntax): main.lua:2:"));
  EXPECT_THAT(Failed(1, RunFile("\x1BLuaT\0\x19\x93\r\n"s)), HasSubstr("bytecode"));
  EXPECT_THAT(Failed(1, RunFile("\xFF\xFEx\0=\0\x31\0"s)), HasSubstr("UTF-16"));
  EXPECT_THAT(Failed(4, RunFile(std::string(5 << 20, ' '))), HasSubstr("4 MiB"));
  EXPECT_THAT(Failed(3, RunFile(std::string(33 << 20, ' '))),
              HasSubstr("main.lua: larger than the limit of 32 MiB"));
  EXPECT_EQ(Failed(2, Luactl({"run", "no.lua"})), "luactl: no.lua: No such file or directory\n");
  EXPECT_EQ(Failed(2, Luactl({"run", "."})), "luactl: .: is a folder, not a file\n");
  EXPECT_EQ(Succeeded(Eval("1")), "1\n");
}

TEST_F(LuactlRun, FileFormsKeepTheirBytesAndLineNumbers) {
  for (const std::string first :
       {"\xEF\xBB\xBF", "#!/usr/bin/env lua", "\xEF\xBB\xBF#!/usr/bin/env lua", "-- \xE9"}) {
    const ProcessResult result = RunFile(first + "\r\nprint('caf\xE9')\r\nerror('here')\r\n");
    EXPECT_EQ(result.status, 1);
    EXPECT_EQ(result.out, "caf\xE9\n");
    EXPECT_THAT(result.err, StartsWith("error (runtime): main.lua:3: here\n"));
  }
}

TEST_F(LuactlRun, FileNameNeedNotBeUtf8) {
  dir_.Write("caf\xE9.lua", "return 1");
  EXPECT_EQ(Succeeded(Luactl({"run", "caf\xE9.lua"})), "1\n");
}

TEST_F(LuactlRun, ModulesTravelWithTheFile) {
  dir_.Write("app/main.lua", "return require 'a' + select(2, pcall(require, 'given'))");
  dir_.Write("app/a.lua", "return require('lib.b') + 1");
  dir_.Write("app/lib/b/init.lua", "return 10");
  dir_.Write("elsewhere.lua", "return 100");
  EXPECT_EQ(Succeeded(Luactl({"run", "--module", "given=elsewhere.lua", "app/main.lua"})), "111\n");
  EXPECT_EQ(Succeeded(Luactl({"eval", "--module", "m=elsewhere.lua", "(require 'm')"})), "100\n");
  EXPECT_THAT(Failed(2, Luactl({"eval", "--module", "m", "1"})), HasSubstr("NAME=FILE"));
}

TEST_F(LuactlRun, ModuleOutsideTheFolderStaysBehind) {
  dir_.Write("app/main.lua", "return require 'link'");
  std::filesystem::create_symlink(dir_.Write("private.lua", "return 1"), dir_.Path("app/link.lua"));
  EXPECT_THAT(Failed(1, Luactl({"run", "app/main.lua"})),
              AllOf(HasSubstr("app/link.lua links out"), HasSubstr("module 'link' not found")));
}

TEST_F(LuactlEval, ValuesAreExact) {
  EXPECT_EQ(Succeeded(Eval("return 9007199254740993")), "9007199254740993\n");
  EXPECT_EQ(Succeeded(Eval("0.1 + 0.2, 1.0")), "0.30000000000000004\n1.0\n");
  EXPECT_EQ(Succeeded(Eval("return {1, nil, 3}")), "[1,null,3]\n");
  EXPECT_EQ(Succeeded(Eval("return nil, 2")), "null\n2\n");
  EXPECT_EQ(Succeeded(Eval("{b = 1, a = {}, c = json.array({})}")),
            "{\"a\":{},\"b\":1,\"c\":[]}\n");
  EXPECT_EQ(Succeeded(Eval("{[100] = 1, x = 1/0}")), "{[100] = 1, x = math.huge}\n");
}

TEST_F(LuactlEval, BytesThatAreNotUtf8Arrive) {
  const ProcessResult result = Eval(R"(print("\xff") error("\xff"))");
  EXPECT_EQ(result.status, 1);
  EXPECT_EQ(result.out, "\xFF\n");
  EXPECT_THAT(result.err, StartsWith("error (runtime): eval:1: \\xFF\n"));
}

TEST_F(LuactlEval, CycleIsAnErrorButSharingIsNot) {
  EXPECT_THAT(Failed(1, Eval("local t = {} t.t = t return t")),
              StartsWith("error (value): result 1.t"));
  EXPECT_EQ(Succeeded(Eval("local x = {1} return {x, x}")), "[[1],[1]]\n");
}

TEST_F(LuactlEval, RunsCodeOnce) {
  EXPECT_EQ(Succeeded(Eval("print('once')")), "once\n");
  const ProcessResult result = Eval("print('once'), assert(load('+'))");
  EXPECT_EQ(result.status, 1);
  EXPECT_EQ(result.out, "once\n");
}

TEST_F(LuactlEval, ErrorsPointAtTheMistake) {
  EXPECT_THAT(Failed(1, Eval("1 +\n2 +")), HasSubstr("eval:2: unexpected symbol near <eof>"));
  EXPECT_THAT(Failed(1, Eval("for i = 1 do end")), HasSubstr("eval:1: ',' expected near 'do'"));
  EXPECT_THAT(Failed(1, Eval("\n\nnothing.x")), HasSubstr("eval:3: attempt to index"));
}

TEST_F(LuactlCheck, CompilesFileAndModulesAndRunsNothing) {
  dir_.Write("main.lua", "print('ran') require 'a'");
  dir_.Write("a.lua", "error('ran')");
  EXPECT_EQ(Succeeded(Luactl({"check", "main.lua"})), "");
  dir_.Write("a.lua", "\nreturn +");
  EXPECT_THAT(Failed(1, Luactl({"check", "main.lua"})), StartsWith("error (syntax): a.lua:2:"));
  EXPECT_THAT(Failed(1, Luactl({"check", "-"}, "if")), StartsWith("error (syntax): stdin:1:"));
}

TEST_F(LuactlRun, EveryLuaTestPasses) {
  int files = 0;
  for (const auto& entry : std::filesystem::directory_iterator(LUAD_SOURCE_DIR "/tests/lua")) {
    const std::string path = entry.path();
    if (!path.ends_with("_test.lua")) continue;
    ++files;
    const ProcessResult result = Luactl({"run", path});
    EXPECT_EQ(result.status, 0) << path << "\n" << result.out << result.err;
  }
  EXPECT_GT(files, 0);
}

}  // namespace
}  // namespace luad::test
