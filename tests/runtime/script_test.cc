// How a script starts, speaks and ends.

#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "luad/wake_batch.h"
#include "tests/runtime/harness.h"

namespace luad::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::StartsWith;
using namespace std::literals;

using ScriptTest = RuntimeTest;

TEST_F(ScriptTest, TakesArgumentsAndGivesResults) {
  ScriptSpec spec;
  spec.name = "sum.lua";
  spec.source = "local a, b, c = ... print(arg[0], arg[3], select('#', ...), b) return nil, a + c";
  spec.packed_args = "\x93\x02\xc0\x03";
  const auto run = Start(spec);
  EXPECT_EQ(run->transcript(), "sum.lua\t3\t3\tnil\n");
  EXPECT_EQ(run->outcome().packed_results, "\x92\xc0\x05");
}

// The pool's threads are asleep by the later rounds, so a lost wake-up would hang.
TEST_F(ScriptTest, WhatIsStartedInAWakeBatchRunsAfterIt) {
  for (int round = 0; round < 50; ++round) {
    std::vector<std::shared_ptr<testing::Run>> runs;
    {
      const WakeBatch outer;
      if (round % 2 == 0) runs.push_back(Start("print(1)"));
      const WakeBatch inner;
      runs.push_back(Start("print(1)"));
    }
    for (const auto& run : runs) EXPECT_EQ(run->transcript(), "1\n");
  }
}

TEST_F(ScriptTest, ModulesAreLimitedAndCountAsMemory) {
  ScriptSpec spec;
  spec.source = "task.yield()";
  spec.limits.memory_bytes = 768 * kKiB;
  for (size_t i = 0; i < kMostModules; ++i) spec.modules.push_back({std::to_string(i), "f", ""});
  EXPECT_EQ(Start(spec)->kind(), "memory");
  spec.modules.push_back({"last", "f", ""});
  EXPECT_EQ(runtime().Validate(spec),
            absl::ResourceExhaustedError("the script has 10001 modules, past the limit of 10000"));
}

TEST_F(ScriptTest, WritesAsStockLuaDoes) {
  EXPECT_EQ(Transcript("print() print(1.0, nil) io.write(1.0, 2, 'x', 0.5)"), "\n1.0\tnil\n12x0.5");
  EXPECT_EQ(Transcript("print('a', ('é'):rep(100000))").size(), 200003);
  EXPECT_EQ(Transcript(R"(print("\xff") error("\xff", 0))"), "\xff\nruntime: \xff");
}

TEST_F(ScriptTest, LogsEmitsAndReportsProgress) {
  const auto run = Start("log.info('a', 1) warn('b', 'c') script.emit({7}) script.progress(1, 2)");
  EXPECT_EQ(run->kind(), "ok");
  EXPECT_THAT(run->logs(), ElementsAre("info: a 1", "warn: bc", "progress: 1.000000 of 2.000000"));
  EXPECT_THAT(run->emitted(), ElementsAre("\x91\x07"));
  EXPECT_EQ(Transcript("script.emit({print})"),
            "runtime: script:1: value[1]: a function cannot be sent");
}

TEST_F(ScriptTest, ReadsFilesAsPeopleSaveThem) {
  EXPECT_EQ(Transcript("\xEF\xBB\xBF#!/usr/bin/lua\r\nprint(#'\xE9')\r\nerror('x')\r\n"),
            "1\nruntime: script:3: x");
  EXPECT_EQ(Transcript("#!only this"), "");
  EXPECT_EQ(Transcript(""), "");
  for (const std::string& utf16 : {"\xFF\xFEx\0=\0"s, "\xFE\xFF\0x\0="s, "x\0=\0"s, "\0x\0="s}) {
    EXPECT_EQ(Transcript(utf16), "syntax: script: the file is in UTF-16; save it as UTF-8");
  }
  EXPECT_THAT(Transcript("\x1bLuaT"), StartsWith("syntax: script: the file is bytecode"));
  EXPECT_EQ(Transcript("\nx = = 1"), "syntax: script:2: unexpected symbol near '='");
}

TEST_F(ScriptTest, AResultThatCannotCrossIsAValueError) {
  options.limits.value.bytes = 256 * kKiB;
  EXPECT_THAT(Transcript("local t = {} t.t = t return t"), StartsWith("value: result 1.t: "));
  EXPECT_EQ(Transcript("local x = {} return {x, x}"), "");
  EXPECT_THAT(Transcript("local t = {} for _ = 1, 100 do t = {t, t} end return t"),
              AllOf(StartsWith("value: "), HasSubstr("256 KiB")));
}

TEST_F(ScriptTest, DescribesEveryKindOfErrorValue) {
  const auto run = Start("error({7})");
  EXPECT_EQ(run->message(), "(error object is a table value)");
  EXPECT_EQ(run->outcome().failure->packed_value, "\x91\x07");
  EXPECT_EQ(Transcript("error({message = 'why', f = print})"),
            "runtime: why (error.f: a function cannot be sent)");
  EXPECT_EQ(Transcript("error({message = 'why'})"), "runtime: why");
  EXPECT_EQ(
      Transcript("error(setmetatable({}, {__tostring = function() task.yield() return 'x' end}))"),
      "runtime: x");
  EXPECT_EQ(Transcript("error(setmetatable({}, {__tostring = error}))"),
            "runtime: (error object whose __tostring failed)");
  EXPECT_EQ(Transcript("error()"), "runtime: nil");
  EXPECT_EQ(Start("error(('x'):rep(1e6))")->message().size(), 64 * kKiB);
}

TEST_F(ScriptTest, ATracebackFollowsJoins) {
  const auto run = Start(
      "local function inner() error('x') end\n"
      "local t = task.spawn(function() inner() end)\n"
      "t:join()");
  EXPECT_EQ(run->message(), "script:1: x");
  EXPECT_EQ(run->outcome().failure->traceback,
            "script:1: in function 'inner'\nscript:2: in function <script:2>\n"
            "script:3: in main chunk");
}

TEST_F(ScriptTest, EndsWhenAllItsTasksHave) {
  EXPECT_EQ(Transcript("task.spawn(function() task.sleep(0.01) print('late') end)"), "late\n");
}

TEST_F(ScriptTest, AnErrorInTheMainChunkCancelsTheTasks) {
  EXPECT_EQ(Transcript(R"(
    task.spawn(function()
      local _ <close> = setmetatable({}, {__close = function() print("closed") end})
      task.sleep(math.huge)
    end)
    task.yield()
    error("x", 0))"),
            "closed\nruntime: x");
}

TEST_F(ScriptTest, AnUnjoinedErrorIsLoggedAndFailsTheScriptAtItsEnd) {
  const auto run = Start("task.spawn(error, 'lost') task.sleep(1) print('went on') return 1");
  EXPECT_EQ(run->transcript(), "went on\nruntime: lost");
  EXPECT_THAT(run->logs(), ElementsAre("error: task 2 failed and nobody has joined it: lost"));

  const auto late = Start("local t = task.spawn(error, 'x') task.yield() pcall(t.join, t)");
  EXPECT_EQ(late->kind(), "ok");
  EXPECT_THAT(late->logs(), IsEmpty());
}

TEST_F(ScriptTest, AnErrorInACancelledTasksHandlerIsLogged) {
  const auto run = Start(R"(task.timeout(0.05, function()
    local _ <close> = setmetatable({}, {__close = function() error("broken", 0) end})
    task.sleep(60)
  end))");
  EXPECT_EQ(run->kind(), "ok");
  EXPECT_THAT(run->logs(),
              ElementsAre("error: task 2 failed while it was being cancelled: broken"));
}

TEST_F(ScriptTest, ADeadlockListsTheWaits) {
  EXPECT_EQ(Transcript("local c, lock = channel.new(), task.lock() lock:acquire()\n"
                       "task.spawn(function() lock:acquire() end)\n"
                       "local t = task.spawn(coroutine.wrap(function() c:recv() end))\n"
                       "task.sleep(0.01) t:join()"),
            "deadlock: every task waits for another\n"
            "  the main task waits to join task 3 at script:4\n"
            "  task 2 waits for a lock held by the main task at script:2\n"
            "  task 3 waits to receive from a channel at script:3");
  EXPECT_EQ(Transcript("print(task.timeout(0.01, function() channel.new():recv() end))"),
            "false\ttimeout\n");
}

TEST_F(ScriptTest, NothingThatOneScriptChangesReachesAnother) {
  const auto vandal = Start(R"(
    local open, print = channel.open, print
    shared, string.upper, table.insert, json.encode, package.loaded.extra = 1, nil, nil, nil, 1
    getmetatable("").__add = function() return "mine" end
    math.randomseed(1)
    load("leaked = true")()
    print(math.random(1 << 62), "ready")
    open("gate"):recv()
    print(("a").upper, "1" + 1))");
  ASSERT_TRUE(vandal->WaitForOutput("ready"));
  EXPECT_EQ(Transcript(R"(
    print(shared, leaked, ("a"):upper(), "1" + 1, json.encode({}), package.loaded.extra)
    channel.open("gate"):send(true))"),
            "nil\tnil\tA\t2\t{}\tnil\n");
  EXPECT_THAT(vandal->transcript(), HasSubstr("nil\tmine\n"));
  EXPECT_NE(Transcript("print(math.random(1 << 62))"), Transcript("print(math.random(1 << 62))"));
}

TEST_F(ScriptTest, RequiresItsOwnModulesBeforeTheLuaPath) {
  const std::filesystem::path folder = ::testing::TempDir() + "luad" + std::to_string(getpid());
  std::filesystem::create_directories(folder / "path/pack");
  std::ofstream(folder / "secret.lua") << "return 'outside'";
  std::ofstream(folder / "path/both.lua") << "return 'path'";
  std::ofstream(folder / "path/pack/init.lua") << "task.sleep(0.001) return ...";
  std::ofstream(folder / "path/pack/broken.lua") << "\nreturn +";
  options.lua_path = {folder / "path"};
  ScriptSpec spec;
  spec.modules = {{"both", "", "return 'own'"}};
  spec.source = R"(
    print(require "both") print(require "pack") print(pcall(require, "pack.broken"))
    for _, name in ipairs({"../secret", "pack/../../secret", "/../secret"}) do
      assert(not pcall(require, name))
    end)";
  EXPECT_EQ(Start(spec)->transcript(),
            "own\tboth.lua\npack\tpack/init.lua\nfalse\terror loading module 'pack.broken': "
            "pack/broken.lua:2: unexpected symbol near '+'\n");
  std::filesystem::remove_all(folder);
}

TEST_F(ScriptTest, CompileOnlyRunsNothing) {
  ScriptSpec spec;
  spec.compile_only = true;
  spec.source = "print('ran')";
  EXPECT_EQ(Start(spec)->transcript(), "");
  spec.modules = {{"a.b", "", "end"}};
  EXPECT_EQ(Start(spec)->transcript(), "syntax: a/b.lua:1: <eof> expected near 'end'");
}

TEST_F(ScriptTest, RefusesWhatCannotStart) {
  options.limits.scripts = 1;
  const auto refusal = [this](const ScriptSpec& spec) {
    return runtime().Start(spec, std::make_shared<testing::Run>()).status().code();
  };
  ScriptSpec spec;
  spec.packed_args = "\x92\x01";
  EXPECT_EQ(refusal(spec), absl::StatusCode::kInvalidArgument);
  spec = {};
  spec.modules = {{"a", "", ""}, {"a", "", ""}};
  EXPECT_EQ(refusal(spec), absl::StatusCode::kInvalidArgument);
  spec = {};
  spec.source.assign(4 * kMiB + 1, ' ');
  EXPECT_EQ(refusal(spec), absl::StatusCode::kResourceExhausted);

  const auto sleeper = Start("while true do pcall(task.sleep, 1) end");
  EXPECT_EQ(refusal({}), absl::StatusCode::kResourceExhausted);
  runtime().Shutdown();
  EXPECT_TRUE(sleeper->ended());
  EXPECT_EQ(sleeper->kind(), "interrupted");
  EXPECT_EQ(refusal({}), absl::StatusCode::kUnavailable);
}

TEST_F(ScriptTest, UnreadOutputSetsTheWholeScriptAside) {
  ScriptSpec spec;
  spec.source = "task.spawn(print, 'other') print('one') print('two')";
  const auto run = Start(spec, Flow::kPause);
  ASSERT_TRUE(run->WaitForOutput("one"));
  EXPECT_EQ(Transcript("task.sleep(0.02) print('neighbour')"), "neighbour\n");
  EXPECT_EQ(run->output(), "one\n");
  run->SetFlow(Flow::kContinue);
  run->script->ResumeOutput();
  EXPECT_EQ(run->transcript(), "one\ntwo\nother\n");
}

TEST_F(ScriptTest, AScriptThatIsSetAsideCanStillBeStopped) {
  ScriptSpec spec;
  spec.source = R"(
    local _ <close> = setmetatable({}, {__close = function() while true do print("y") end end})
    while true do print("x") end)";
  const auto run = Start(spec, Flow::kPause);
  ASSERT_TRUE(run->WaitForOutput("x"));
  run->script->Stop({ErrorKind::kCancelled, "stop"});
  EXPECT_EQ(run->transcript(), "x\ny\ncancelled: stop");
}

TEST_F(ScriptTest, ANameCannotForgeAFrame) {
  EXPECT_EQ(Start("load('error()', '=a\\nb')()")->outcome().failure->traceback,
            "a\\nb:1: in main chunk\nscript:1: in main chunk");
}

}  // namespace
}  // namespace luad::testing
