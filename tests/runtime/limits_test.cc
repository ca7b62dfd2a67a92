// Limits end the script that passes them, and only that one.

#include "tests/runtime/harness.h"

namespace luad::testing {
namespace {

using ::testing::HasSubstr;
using namespace std::literals;

class LimitsTest : public RuntimeTest {
 protected:
  void TearDown() override { EXPECT_EQ(Transcript("print(('ok'):upper())"), "OK\n"); }
};

TEST_F(LimitsTest, NothingSwallowsTheCpuLimit) {
  for (const char* source : {
           "while true do pcall(function() while true do end end) end",
           "while true do xpcall(error, function() while true do end end) end",
           "while true do coroutine.resume(coroutine.create(function() while true do end end)) end",
           "while true do load(function() while true do end end) end",
           "while true do task.yield() end",
           "while true do task.spawn(task.yield):join() end",
           "local function again() task.spawn(again) end again()",
           "error(setmetatable({}, {__tostring = function() while true do end end}))",
       }) {
    EXPECT_EQ(Transcript(source, {.cpu = 30ms}), "cpu: the script passed its CPU limit of 30ms")
        << source;
  }
}

TEST_F(LimitsTest, AFailureShowsWhereTheScriptWas) {
  const auto busy = Start("local function spin()\nwhile true do end end\nspin()", {.cpu = 20ms});
  EXPECT_EQ(busy->outcome().failure->traceback,
            "script:2: in function 'spin'\nscript:3: in main chunk");
  EXPECT_GE(busy->outcome().usage.cpu, 20ms);
  const auto idle = Start("\nwhile true do pcall(task.sleep, 60) end", {.timeout = 200ms});
  EXPECT_EQ(idle->transcript(), "timeout: the script passed its time limit of 200ms");
  EXPECT_EQ(idle->outcome().failure->traceback, "script:2: in main chunk");
}

TEST_F(LimitsTest, EndlessHandlersEndWithTheGracePeriod) {
  std::vector<std::shared_ptr<testing::Run>> runs;
  for (const std::string handler : {
           "while true do end",
           "while true do pcall(task.sleep, 60) end",
           "while true do task.spawn(task.sleep, 60) task.sleep(0.01) end",
           "local function f() local _ <close> = setmetatable({}, {__close = f}) "
           "while true do end end f()",
       }) {
    runs.push_back(
        Start("local _ <close> = setmetatable({}, {__close = function() print('closing') " +
                  handler + " end}) while true do end",
              {.cpu = 50ms}));
  }
  for (const auto& run : runs) EXPECT_THAT(run->transcript(), HasSubstr("closing\ncpu: "));
}

TEST_F(LimitsTest, NothingSwallowsTheMemoryLimit) {
  for (const std::string hog : {
           "local s = ('x'):rep(1 << 30)",
           "local s = 'x' while true do s = s .. s end",
           "local t = {} while true do t[#t + 1] = {} end",
           "local t while true do t = {t} end",
           "local t = {} while true do t[#t + 1] = coroutine.create(print) end",
           "while true do task.spawn(task.sleep, 60) end",
           "while true do task.spawn(error, ('x'):rep(9999)) task.yield() end",
           "while true do task.spawn(coroutine.wrap(task.sleep), 60) task.yield() end",
           "local t = {} while true do t[#t + 1] = channel.new() end",
           "local c, s = channel.new(1e9), ('x'):rep(1e5) while true do c:send(s) end",
           R"(local c, s = channel.new(), ("x"):rep(1e5)
              for _ = 1, 999 do task.spawn(c.send, c, s) end
              task.sleep(60))",
           "local function f() return 1 + f() end f()",
       }) {
    EXPECT_EQ(Transcript("pcall(function() " + hog + " end) print('survived')",
                         {.memory_bytes = 4 * kMiB}),
              "memory: the script passed its memory limit of 4 MiB")
        << hog;
  }
}

TEST_F(LimitsTest, AValueTooLargeForItsReceiverDoesNotBlockANamedChannel) {
  ASSERT_EQ(Transcript(R"(
    local empty, many = {}, {}
    for i = 1, 200000 do many[i] = empty end
    channel.open("in"):send(many)
    channel.open("in"):send("next"))"),
            "");
  EXPECT_EQ(Transcript("local c = channel.open('in') print(pcall(c.recv, c)) print(c:recv())",
                       {.memory_bytes = 4 * kMiB}),
            "false\ta value from a named channel was dropped: it does not fit in what is left of "
            "the memory limit\nnext\n");
}

TEST_F(LimitsTest, AHandlerOfAFailedScriptStillHasTheHardLimit) {
  const auto run = Start(R"(
    local c, s = channel.new(1e9), ("x"):rep(1000)
    task.spawn(function()
      local _ <close> = setmetatable({}, {__close = function() while true do c:send(s) end end})
      task.sleep(60)
    end)
    task.yield()
    error("x", 0))",
                         {.memory_bytes = 4 * kMiB});
  EXPECT_EQ(run->transcript(), "runtime: x");
  EXPECT_LT(run->outcome().usage.peak_memory_bytes, 10 * kMiB);
}

TEST_F(LimitsTest, AScriptPaysOnlyForItsOwnJsonShapes) {
  const auto neighbour = Start(R"(
    local class, kept = {}, {}
    for i = 1, 1 << 16 do kept[i] = json.array(setmetatable({}, class)) end
    print("ready")
    task.sleep(99))");
  ASSERT_TRUE(neighbour->WaitForOutput("ready"));
  EXPECT_EQ(
      Transcript("print(json.encode(json.array(setmetatable({}, {}))))", {.memory_bytes = kMiB}),
      "[]\n");
}

TEST_F(LimitsTest, EvenTheSmallestMemoryLimitFailsCleanly) {
  for (size_t bytes = 1; bytes < 64 * kKiB; bytes += 257) {
    const auto run = Start(R"(
      local dead = coroutine.create(type) coroutine.resume(dead)
      local c, kept = channel.new(), {}
      task.spawn(function() while true do c:send({"x", c}) end end)
      while true do
        kept[#kept + 1] = {c:recv(), coroutine.resume(dead), task.timeout(9, pcall, error, {})}
      end)",
                           {.memory_bytes = bytes});
    ASSERT_EQ(run->kind(), "memory") << bytes << " bytes: " << run->message();
  }
}

TEST_F(LimitsTest, TheLimitOnAllScriptsFailsTheLargeOneOnly) {
  options.limits.memory_bytes = 16 * kMiB;
  const auto small = Start("print('ready') print(#('x'):rep(channel.open('size'):recv()))");
  ASSERT_TRUE(small->WaitForOutput("ready"));
  EXPECT_THAT(Transcript("local t = {} while true do t[#t + 1] = ('x'):rep(1e5) end"),
              HasSubstr("memory: all scripts together passed the memory limit of 16 MiB"));
  EXPECT_EQ(Transcript("channel.open('size'):send(1e6)"), "");
  EXPECT_EQ(small->transcript(), "ready\n1000000\n");
}

TEST_F(LimitsTest, ChannelsInACycleAreFreedWithTheirScript) {
  options.limits.memory_bytes = 16 * kMiB;
  for (int i = 0; i < 20; ++i) {
    ASSERT_EQ(Transcript("local c = channel.new(1) c:send({c, ('x'):rep(2 << 20)})"), "");
  }
}

TEST_F(LimitsTest, BusyScriptsAllGetOnWhileOthersAreAnswered) {
  std::vector<std::shared_ptr<testing::Run>> busy(8);
  for (auto& run : busy) {
    run = Start("while os.clock() < 0.02 do end print('far') while true do end", {.cpu = 1h});
  }
  for (const auto& run : busy) {
    EXPECT_EQ(Transcript("task.sleep(0.001) print(1)"), "1\n");
    EXPECT_TRUE(run->WaitForOutput("far"));
  }
}

}  // namespace
}  // namespace luad::testing
