// luad.so in the system's own lua5.4, and the examples for hosts.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <csignal>
#include <string>
#include <thread>

#include "tests/support/process.h"

namespace luad::test {
namespace {

using ::testing::HasSubstr;
using ::testing::MatchesRegex;
using ::testing::Not;

constexpr const char* kAsGlobals = "for name, part in pairs(require 'luad') do _G[name] = part end";

ProcessOptions Options() {
  return {.env = {{"LUA_CPATH_5_4", LUAD_MODULE}, {"LUA_PATH_5_4", "tests/lua/?.lua"}},
          .directory = LUAD_SOURCE_DIR};
}

ProcessResult Lua(const std::string& code) {
  return RunProgram({"lua5.4", "-e", kAsGlobals, "-e", code}, Options());
}

TEST(Interpreter, PassesItsOwnTests) {
  const ProcessResult result = RunProgram({"lua5.4", "tests/embed/module_test.lua"}, Options());
  EXPECT_EQ(result.status, 0) << result.out << result.err;
  EXPECT_THAT(result.err, HasSubstr("luad: the forked function failed: "));
}

TEST(Interpreter, PassesTheDaemonsTestsOfWorkersAndChannels) {
  for (const std::string file : {"thread", "channel_model"}) {
    const ProcessResult result = Lua("dofile 'tests/lua/" + file + "_test.lua'");
    EXPECT_EQ(result.status, 0) << result.out << result.err;
  }
}

TEST(Interpreter, TheModuleLinksNeitherLuaNorGrpc) {
  const ProcessResult result = RunProgram({"ldd", LUAD_MODULE});
  EXPECT_THAT(result.out, HasSubstr("libstdc++"));
  for (const char* library : {"liblua", "grpc", "protobuf", "mimalloc"}) {
    EXPECT_THAT(result.out, Not(HasSubstr(library)));
  }
}

TEST(Interpreter, WhatIsLeftAtTheEndIsCancelled) {
  const ProcessResult result = Lua(R"(
    local function linger(name, ready)
      local file = io.tmpfile()
      local c = channel.new(1)
      local _ <close> = setmetatable({}, {__close = function()
        task.sleep(name == "task" and 0.001 or 0.1)
        assert(file:write("still open") and c:send(1))
        print(name .. " closed")
      end})
      ready:send(true)
      task.sleep(math.huge)
    end
    local ready = channel.new()
    task.spawn(linger, "task", ready)
    thread.spawn(linger, "worker", ready)
    ready:recv() ready:recv()
    task.spawn(print, "never started"))");
  EXPECT_EQ(result.status, 0);
  EXPECT_THAT(result.out, MatchesRegex("((task|worker) closed\n){2}"));
  EXPECT_EQ(result.err, "");
}

TEST(Interpreter, WhatWasMadeAfterTheLastWaitOutlastsTheTasks) {
  EXPECT_EQ(Lua("thread.spawn('task.sleep(99)')").status, 0);
  EXPECT_EQ(Lua("thread.spawn('return 1') error('x')").status, 1);
  EXPECT_EQ(Lua(R"(
    local late
    task.spawn(function()
      local _ <close> = setmetatable({}, {__close = function() print(late:send(1)) end})
      task.sleep(99)
    end)
    task.yield()
    late = channel.new(1))")
                .out,
            "true\n");
}

TEST(Interpreter, ExitsPastAWorkerThatCannotBeStopped) {
  const std::string busy =
      "local c = channel.new() thread.spawn('(...):send(1) while true do end', c)";
  EXPECT_EQ(Lua(busy + " c:recv()").status, 0);
  EXPECT_EQ(Lua(busy + " c:recv() os.exit(7)").status, 7);
  EXPECT_EQ(Lua(busy + " c:recv() task.spawn(os.exit, 8, true):join()").status, 8);
}

TEST(Interpreter, AnOlderFinalizerFindsTheModuleClosed) {
  const ProcessResult result = RunProgram({"lua5.4", "-e", R"(
    kept = setmetatable({}, {__gc = function()
      print(pcall(c.close, c))
      print(coroutine.resume(coroutine.create(type), 1))
    end})
    c = require("luad").channel.new())"},
                                          Options());
  EXPECT_EQ(result.out, "false\tluad has been closed\ntrue\tnumber\n");
}

TEST(Interpreter, AnUnjoinedErrorGoesToStandardError) {
  EXPECT_EQ(Lua("task.spawn(error, 'lost') task.yield()").err,
            "luad: task 2 failed and nobody has joined it: lost\n");
}

TEST(Interpreter, CtrlCRaisesOnceFromAWaitOfTheMainChunk) {
  for (const std::string wait : {"task.sleep, 999", "thread.fork, task.yield, 'task.sleep(999)'"}) {
    Process lua({"lua5.4", "-e", kAsGlobals, "-e",
                 "task.spawn(function() task.sleep(0.1) print('waiting') end) "
                 "print(pcall(" +
                     wait + ")) print('on')"},
                Options());
    lua.WaitForOut("waiting");
    // The signal must find the interpreter asleep, as a person's would.
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    lua.Signal(SIGINT);
    EXPECT_EQ(lua.Wait().out, "waiting\nfalse\tinterrupted!\non\n");
  }
}

TEST(Interpreter, AWaitAfterCtrlCIsNotTakenForADeadlock) {
  Process lua({"lua5.4", "-e", kAsGlobals, "-e", R"(
    local go = channel.new()
    local worker = thread.spawn([[local go = ...
      task.sleep(0.1)
      print("waiting")
      while not go:recv(0.5) do end
      go:recv()]], go)
    print(pcall(worker.join, worker))
    go:send(true, 0)
    task.sleep(0.1)
    print("slept"))"},
              Options());
  lua.WaitForOut("waiting");
  lua.Signal(SIGINT);
  EXPECT_THAT(lua.Wait().out, HasSubstr("interrupted!\nslept\n"));
}

TEST(Example, TheEventLoopKeepsTheMainThreadAndStaysResponsive) {
  EXPECT_THAT(RunProgram({"lua5.4", "examples/event_loop.lua"}, Options()).out,
              MatchesRegex("frames[^\n]*\t([2-9]|[0-9]{2,})\n([^\n]*\ttrue\n){3}"));
}

TEST(Example, TheHostRunsATaskFromItsOwnLoop) {
  const ProcessResult result = RunProgram({LUAD_EXAMPLE_HOST});
  EXPECT_EQ(result.status, 0);
  EXPECT_EQ(result.out, "hello from a task\nONE\nTWO\ndone\n");
}

}  // namespace
}  // namespace luad::test
