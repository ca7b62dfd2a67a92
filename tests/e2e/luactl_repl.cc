#include <algorithm>
#include <filesystem>

#include "tests/e2e/luactl_terminal.h"
#include "tests/e2e/luactl_testing.h"

namespace luad::test {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::StartsWith;

using LuactlReplPipe = LuactlTest;

TEST_F(LuactlReplPipe, KeepsVariablesAndPrintsAsEvalDoes) {
  EXPECT_EQ(Succeeded(Luactl({"repl"},
                             "\xEF\xBB\xBFlocal x = 6\r\n\nfunction f(n)\n\n  return x * n\nend\n"
                             "task.sleep(0.01) print('caf\xE9')\nf(7), {b = 1.0}, [[a\n\nb]]")),
            "caf\xE9\n42\n{\"b\":1.0}\n\"a\\n\\nb\"\n");
  EXPECT_EQ(Succeeded(Luactl({"repl"}, "")), "");
}

TEST_F(LuactlReplPipe, GoesOnAfterErrorsAndExitsWithTheFirst) {
  const ProcessResult result =
      Luactl({"repl", "--cpu", "50ms"}, "x = 1\nwhile true do end\nerror('no')\nx = = 2\nx\n");
  EXPECT_EQ(result.status, 3);
  EXPECT_EQ(result.out, "1\n");
  EXPECT_THAT(result.err, AllOf(StartsWith("error (cpu): "), HasSubstr("\nerror (runtime): "),
                                HasSubstr("\nerror (syntax): ")));
}

TEST_F(LuactlReplPipe, UnfinishedInputIsAnError) {
  EXPECT_THAT(Failed(1, Luactl({"repl"}, "for i = 1, 2 do\nprint(i)\n")),
              AllOf(StartsWith("error (syntax): "), HasSubstr("'end' expected")));
}

TEST_F(LuactlReplPipe, LongStatementIsNotSentForEveryLine) {
  std::string table = "t = {\n";
  for (int i = 0; i < 5000; ++i) table += "  'one of the items of a long table',\n";
  const std::string out = Succeeded(Luactl({"repl", "-o", "json"}, table + "}\n#t\n"));
  EXPECT_THAT(out, HasSubstr(R"({"type":"result","value":5000})"));
  EXPECT_LT(std::ranges::count(out, '\n'), 500);
  EXPECT_THAT(Failed(1, Luactl({"repl"}, table)), HasSubstr("stdin:5001:"));
}

TEST_F(LuactlReplPipe, EndsAtTheMemoryLimit) {
  EXPECT_THAT(Failed(3, Luactl({"repl", "--memory", "2MiB"},
                               "s = ('x'):rep(3 << 20) while true do end\n1\n")),
              AllOf(StartsWith("error (memory): "), ::testing::Not(HasSubstr("\nerror")),
                    HasSubstr("that has ended the REPL")));
}

TEST_F(LuactlReplPipe, ShowsTasksWhileItWaitsAndEndsThemWithTheInput) {
  Process repl = daemon_.StartLuactl({"repl"}, {.pipe_input = true});
  repl.Write("t = task.spawn(function() for v in channel.open('in'):each() do print(v) end end)\n");
  Succeeded(Luactl({"send", "in", "news"}));
  repl.WaitForOut("news\n");
  repl.CloseInput();
  EXPECT_EQ(Succeeded(repl.Wait()), "news\n");
}

TEST_F(LuactlReplPipe, TakesModulesAndPrintsJsonLines) {
  dir_.Write("m.lua", "return {n = 7}");
  EXPECT_THAT(Succeeded(Luactl({"repl", "-o", "json", "--module", "m=m.lua"}, "require(\n'm').n")),
              HasSubstr(R"(
{"type":"answer","ok":false,"incomplete":true}
{"type":"result","value":7}
{"type":"answer","ok":true,"incomplete":false}
{"type":"finished","ok":true,)"));
}

class LuactlRepl : public LuactlTest {
 protected:
  LuactlRepl() { terminal_.WaitFor("\n>"); }

  // Types the keys, and waits until the screen ends with `shown`.
  void Expect(std::string_view keys, std::string_view shown) {
    terminal_.Type(keys);
    terminal_.WaitFor(shown);
  }

  Terminal terminal_{daemon_, {"repl"}};
};

TEST_F(LuactlRepl, EditsUtf8AndTakesSeveralLines) {
  Expect("s = 'héé\x7Fllo'\r", "> s = 'héllo'\n>");
  Expect("for i = 1, 2 do\r", "\n>>");
  Expect("io.write(s, #s) end\r", ">> io.write(s, #s) end\nhéllo6héllo6\n>");
  Expect("error('no', 0)\r", "main chunk\n>");
  Expect(
      "+ 2\x01"
      "40 \r",
      "> 40 + 2\n42\n>");
  EXPECT_THAT(terminal_.Screen(), HasSubstr("\nerror (runtime): no\n"));
  terminal_.Type("\x04");
  EXPECT_EQ(terminal_.Wait(), 0);
  EXPECT_TRUE(terminal_.Cooked());
}

TEST_F(LuactlRepl, TakesAPasteWithTabs) {
  Expect("function f()\r\treturn\t'a\tb'\rend\rf()\r", "\"a\\tb\"\n>");
}

TEST_F(LuactlRepl, CtrlCStopsOnlyTheLineOrDropsTheInput) {
  Expect("x = 5\r", "> x = 5\n>");
  for (const std::string busy : {"task.sleep(1000)", "while true do end"}) {
    Expect("print(x) " + busy + "\r", "\n5\n");
    Expect("\x03", "\n>");
    EXPECT_THAT(terminal_.Screen(), HasSubstr(busy + "\n5\n^C\nerror (cancelled): "));
  }
  Expect("if x then\r", "\n>>");
  Expect("x = 6", ">> x = 6");
  Expect("\x03", ">> x = 6\n>");
  Expect("x\r", "> x\n5\n>");
}

TEST_F(LuactlRepl, TasksPrintAboveWhatIsBeingTyped) {
  Expect("c = channel.open('in')\r", "')\n>");
  Expect("t = task.spawn(function() io.write(c:recv()) end)\r", "end)\n>");
  const std::string first_row = "> #'" + std::string(Terminal::kColumns - 4, 'a');
  Expect(first_row.substr(2) + "bb", "\nbb");
  Succeeded(Luactl({"send", "in", "news"}));
  terminal_.WaitFor("end)\nnews\n" + first_row + "\nbb");
  Expect("'\r", "\nbb'\n58\n>");
}

TEST_F(LuactlRepl, HistoryIsPrivateAndSharedBetweenRuns) {
  Terminal second(daemon_, {"repl"});
  second.WaitFor("\n>");
  Expect("'é' ..\r1\r", "\"é1\"\n>");
  second.Type("6 * 7\r");
  second.WaitFor("42\n>");

  const fs::path file = daemon_.state_home() / "luactl/history";
  EXPECT_EQ(fs::status(file).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  Terminal third(daemon_, {"repl"});
  third.WaitFor("\n>");
  third.Type("\x1B[A\x1B[A\r");
  third.WaitFor("> 'é' ..\n1\n\"é1\"\n>");
}

TEST_F(LuactlRepl, SaysOnceThatHistoryCannotBeKept) {
  fs::create_symlink("/dev/null", daemon_.state_home() / "luactl");
  Expect("1\r", "\n>");
  terminal_.WaitFor("directory\n>");
  EXPECT_THAT(terminal_.Screen(), HasSubstr("\n1\nluactl: cannot keep history in "));
  Expect("2\r", "> 2\n2\n>");
}

TEST_F(LuactlRepl, EndsWithTheDaemonAndRestoresTheTerminal) {
  Expect("half", "> half");
  daemon_.Kill();
  EXPECT_EQ(terminal_.Wait(), 4);
  EXPECT_THAT(terminal_.Screen(), HasSubstr("> half\nluactl: "));
  EXPECT_TRUE(terminal_.Cooked());
}

}  // namespace
}  // namespace luad::test
