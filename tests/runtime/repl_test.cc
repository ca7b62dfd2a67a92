#include "tests/runtime/service_harness.h"

namespace luad::testing {
namespace {

using namespace std::chrono_literals;
using ::testing::Contains;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::StartsWith;

class ReplTest : public RuntimeTest {
 protected:
  void Open(ScriptLimits limits = {}) {
    ScriptSpec spec;
    spec.limits = limits;
    repl = runtime().StartRepl(spec, run, answers).value();
  }

  std::string Line(std::string_view line) {
    repl->Run(line);
    return answers->NextText();
  }

  const std::shared_ptr<testing::Run> run = std::make_shared<testing::Run>();
  const std::shared_ptr<Answers> answers = std::make_shared<Answers>();
  std::unique_ptr<Repl> repl;
};

TEST_F(ReplTest, KeepsGlobalsAndLocals) {
  Open();
  EXPECT_EQ(Line("a = 1"), "[]");
  EXPECT_EQ(Line("local b, c = 2, 3 do local hidden = 4 end -- a comment"), "[]");
  EXPECT_EQ(Line("local function twice(n) return 2 * n end"), "[]");
  EXPECT_EQ(Line("a, twice(b + c), hidden"), "[1,10,null]");
  EXPECT_EQ(Line("task.sleep(0.001) print(a)"), "[]");
  EXPECT_EQ(run->output(), "1\n");
  repl.reset();
  EXPECT_EQ(run->kind(), "ok");
}

TEST_F(ReplTest, AnOutermostLocalIsOneVariableFromTheStart) {
  Open();
  EXPECT_EQ(Line("local n, k <const> = 0, 3 function bump() n = n + k end return select('#', ...)"),
            "[0]");
  EXPECT_EQ(Line("local q = 1 error('e', 0)"), "runtime: e");
  EXPECT_EQ(Line("bump() return n, k, q"), "[3,3,1]");
  EXPECT_EQ(Line("local n, q <const> (print)() local k"), "[]");
  EXPECT_EQ(Line("n, k, q"), "[null,null,null]");
  EXPECT_EQ(Line(R"(local s = "do \" local" .. [=[ if ]] ]=] .. 'a\\' --[[ do
    ]] -- repeat
    if s then local inner = 1 elseif s then end repeat local inner until true local last = 2
    local closed <close> = nil)"),
            "[]");
  EXPECT_EQ(Line("#s, inner, last"), "[19,null,2]");
  EXPECT_EQ(Line("local a\n\nerror('here')"), "runtime: stdin:3: here");
}

TEST_F(ReplTest, ALongDeclarationTakesLittleMemory) {
  Open({.cpu = 100s, .memory_bytes = 8 * kMiB});
  std::string line = "local d = {";
  for (int i = 0; i < 100'000; ++i) line += "1,";
  EXPECT_EQ(Line(line + "} return #d"), "[100000]");
}

TEST_F(ReplTest, InterruptReachesATaskThatTheLineHasStarted) {
  Open({.cpu = 1h});
  repl->Run("task.spawn(function() print('busy') while true do end end):join()");
  ASSERT_TRUE(run->WaitForOutput("busy"));
  repl->Interrupt();
  EXPECT_EQ(answers->NextText(), "cancelled: the line was interrupted");
  EXPECT_EQ(Line("1"), "[1]");
}

TEST_F(ReplTest, InterruptAlsoStopsATaskThatHoldsTheLineUp) {
  Open({.cpu = 1h});
  EXPECT_EQ(Line(R"(t = task.spawn(function()
    while os.clock() < 0.3 do end
    print("stuck") while true do end end))"),
            "[]");
  ASSERT_TRUE(run->WaitForOutput("stuck"));
  repl->Run("1");
  repl->Interrupt();
  EXPECT_THAT(answers->NextText(), StartsWith("cancelled"));
  EXPECT_EQ(Line("t:status()"), R"(["cancelled"])");
}

TEST_F(ReplTest, ShowsWhatCannotCrossAsText) {
  Open();
  EXPECT_EQ(Line("task.spawn(print), 1"), R"(["task 3",1])");
  EXPECT_THAT(Line("{{1}, print}"), StartsWith(R"([[[1],"function: )"));
  EXPECT_THAT(Line("_G"), HasSubstr(R"("_G":"table: )"));
  EXPECT_EQ(Line("setmetatable({print}, {__tostring = function() return 'mine' end})"),
            R"(["mine"])");
}

TEST_F(ReplTest, TellsTextThatEndsEarlyFromTextThatIsWrong) {
  Open();
  for (const char* line : {"if true then", "1 +", "f(1,", "x = [[", "{1,"}) {
    EXPECT_THAT(Line(line), EndsWith("<eof>")) << line;
  }
  EXPECT_EQ(Line("x = = 1"), "syntax: stdin:1: unexpected symbol near '='");
  EXPECT_EQ(Line("1 +\n2"), "[3]");
}

TEST_F(ReplTest, ALineFailsAlone) {
  Open({.cpu = 50ms, .timeout = 500ms});
  EXPECT_EQ(Line("x = 1"), "[]");
  EXPECT_EQ(Line("error('boom')"), "runtime: stdin:1: boom");
  EXPECT_EQ(Line("while true do end"), "cpu: the line passed its CPU limit of 50ms");
  EXPECT_EQ(Line("task.sleep(60)"), "timeout: the line passed its time limit of 500ms");
  EXPECT_EQ(Line("x"), "[1]");
}

TEST_F(ReplTest, InterruptStopsOnlyTheLine) {
  Open();
  EXPECT_EQ(Line("t = task.spawn(task.sleep, 60)"), "[]");
  repl->Interrupt();
  repl->Run("print('busy') while true do pcall(function() while true do end end) end");
  ASSERT_TRUE(run->WaitForOutput("busy"));
  repl->Interrupt();
  EXPECT_EQ(answers->NextText(), "cancelled: the line was interrupted");
  EXPECT_EQ(Line("t:status()"), R"(["running"])");
}

TEST_F(ReplTest, OutlivesItsBackgroundTasks) {
  Open({.cpu = 50ms});
  EXPECT_EQ(Line("bad = task.spawn(error, 'lost') busy = task.spawn(load('while 1 do end'))"),
            "[]");
  EXPECT_EQ(Line("task.sleep(1.1) return busy:status(), pcall(bad.join, bad)"),
            R"(["cancelled",false,"lost"])");
  EXPECT_THAT(run->logs(), Contains(HasSubstr("nobody has joined it: lost")));
  EXPECT_THAT(run->logs(), Contains(HasSubstr("task 4 passed the CPU limit")));
}

TEST_F(ReplTest, EndsAtItsMemoryLimit) {
  Open({.memory_bytes = 1 * kMiB});
  EXPECT_THAT(Line("t = {} while true do t[#t + 1] = {} end"), StartsWith("memory"));
  EXPECT_EQ(run->kind(), "memory");
  EXPECT_THAT(Line("1"), StartsWith("UNAVAILABLE"));
}

}  // namespace
}  // namespace luad::testing
