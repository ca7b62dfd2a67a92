// Workers as part of their script: output, limits, failures and the pool. What a script sees of
// them is in tests/lua/thread_test.lua.

#include "tests/runtime/harness.h"

namespace luad::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using namespace std::literals;

class WorkerTest : public RuntimeTest {
 protected:
  void TearDown() override {
    EXPECT_EQ(Transcript("print(thread.spawn('return 1'):join())"), "1\n");
  }
};

TEST_F(WorkerTest, SpeaksToTheScriptsClientFromInsideTheSandbox) {
  const auto run = Start(R"(thread.spawn(function(id)
    print(io.open, os.exit, script.id == id) log.info("x") script.emit(1)
  end, script.id))");
  EXPECT_EQ(run->transcript(), "nil\tnil\ttrue\n");
  EXPECT_THAT(run->logs(), ElementsAre("info: x"));
  EXPECT_THAT(run->emitted(), ElementsAre("\x01"));
}

TEST_F(WorkerTest, AJoinedErrorHasItsValueAndBothTracebacks) {
  const auto run = Start(
      "local w = thread.spawn('local function fail() error({7}) end\\nfail()')\n"
      "w:join()");
  EXPECT_EQ(run->outcome().failure->packed_value, "\x91\x07");
  EXPECT_EQ(run->outcome().failure->traceback,
            "worker:1: in function 'fail'\nworker:2: in main chunk\nscript:2: in main chunk");
  EXPECT_EQ(Start("thread.map(function()\nerror({}) end, {1})")->outcome().failure->traceback,
            "script:2: in function <script:1>\nthread.map: in item 1\nscript:1: in main chunk");
}

TEST_F(WorkerTest, AnUnjoinedErrorFailsTheScriptAndAForkedOneIsOnlyLogged) {
  EXPECT_EQ(Transcript("thread.spawn('error(\"lost\")')"), "runtime: worker:1: lost");
  const auto run = Start(R"(thread.fork(function()
    channel.open("gate"):recv()
  end, [[error('x')]]))");
  while (run->logs().empty()) EXPECT_EQ(Transcript("task.sleep(0.001)"), "");
  EXPECT_EQ(Transcript("channel.open('gate'):send(1)"), "");
  EXPECT_EQ(run->kind(), "ok");
  EXPECT_THAT(
      run->logs(),
      ElementsAre("error: the forked function failed: worker:1: x\n  worker:1: in main chunk"));
}

TEST_F(WorkerTest, ADeadlockAcrossVmsListsEveryWait) {
  EXPECT_EQ(Transcript("local c = channel.new()\n"
                       "thread.spawn('task.sleep(0.01); (...):send(1)', channel.new())\n"
                       "c:recv()"),
            "deadlock: every task waits for another\n"
            "  the main task waits to receive from a channel at script:3\n"
            "  task 2 waits for worker 1\n"
            "  the main task of worker 1 waits to send on a channel at worker:1");
  const auto run =
      Start("thread.fork(function() error('cause', 0) end, '(...):recv()', channel.new())");
  EXPECT_EQ(run->kind(), "deadlock");
  EXPECT_THAT(run->logs(), ElementsAre(HasSubstr("cause")));
}

TEST_F(WorkerTest, ItsCpuCountsAgainstTheScript) {
  const auto run = Start("pcall(thread.map, '\\nwhile true do end', {1})", {.cpu = 50ms});
  EXPECT_EQ(run->transcript(), "cpu: the script passed its CPU limit of 50ms");
  EXPECT_EQ(run->outcome().failure->traceback, "worker:2: in main chunk\nscript:1: in main chunk");
  EXPECT_EQ(Start("for _ = 1, 20 do thread.spawn('while os.clock() < 0.01 do end'):join() end",
                  {.cpu = 50ms})
                ->kind(),
            "cpu");
}

TEST_F(WorkerTest, ItsMemoryCountsAgainstTheScript) {
  for (const char* hog : {
           "local w = thread.spawn('local t while true do t = {t} end') pcall(w.join, w)",
           "for _ = 1, 9 do thread.spawn('local s = (\"x\"):rep(1 << 20) task.sleep(60)') end",
           "while true do thread.spawn('task.sleep(60)') end",
           "local s = 'while true do thread.spawn(..., ...) end' thread.spawn(s, s)",
           "local t = {} for i = 1, 99 do t[i] = i end thread.map('return (\"x\"):rep(1e5)', t)",
       }) {
    EXPECT_EQ(Start(hog, {.memory_bytes = 4 * kMiB})->kind(), "memory") << hog;
  }
}

TEST_F(WorkerTest, SoDoesWhatIsHeldForItOutsideLua) {
  for (const char* hog : {
           R"(local constant = "local s <const> = '" .. ("x"):rep(1e5) .. "' return {"
              thread.map(constant .. ("function() return s end,"):rep(300) .. "}", {}))",
           R"(local c, s = channel.new(), ("x"):rep(1e6)
              for _ = 1, 30 do task.spawn(function() c:recv() end) end
              task.yield()
              for _ = 1, 30 do c:send(s) end)",
           R"(local ended = channel.new(99)
              for i = 1, 30 do
                thread.spawn([[local c = ...
                  local _ <close> = setmetatable({}, {__close = function() c:send(1) end})
                  error({("x"):rep(3e5)})]], ended)
                while #ended < i do end
              end)",
           R"(for _ = 1, 40 do thread.spawn([[
                local function dive(n) string.gsub("x", ".", function()
                  while n == 0 do end
                  dive(n - 1)
                end) end
                dive(150)]])
              end)",
       }) {
    EXPECT_EQ(Start(hog, {.cpu = 60s, .memory_bytes = 4 * kMiB})->kind(), "memory") << hog;
  }
}

TEST_F(WorkerTest, GarbageInACancelledWorkerIsNotUsage) {
  EXPECT_EQ(Transcript(R"(
    local c = channel.new()
    local worker = thread.spawn(function(step)
      local _ <close> = setmetatable({}, {__close = function() step:send(2) step:recv() end})
      local kept = ("x"):rep(3 << 20)
      step:send(#kept)
      kept = nil
      task.sleep(60)
    end, c)
    c:recv()
    task.sleep(0.01)
    worker:cancel()
    c:recv()
    print(#("y"):rep(3 << 20))
    c:close())",
                       {.memory_bytes = 5 * kMiB}),
            "3145728\n");
}

TEST_F(WorkerTest, OneThatAHandlerStartsEndsWithThatGracePeriod) {
  EXPECT_EQ(Transcript(R"(
    local source = [[local source, ready = ...
      local _ <close> = setmetatable({}, {__close = function()
        thread.spawn(source, source, ready)
      end})
      print("running")
      ready:send(true)
      task.sleep(99)]]
    local ready = channel.new(9)
    local worker = thread.spawn(source, source, ready)
    ready:recv()
    worker:cancel())"),
            "running\nrunning\n");
}

TEST_F(WorkerTest, ErrorsForAClientThatDoesNotReadAreBounded) {
  ScriptSpec spec;
  spec.source = R"(
    local gate = channel.new()
    for _ = 1, 100 do
      task.spawn(thread.fork, task.yield, [[(...):recv() error(("x"):rep(60000))]], gate)
    end
    task.yield()
    gate:close())";
  const auto run = Start(spec, Flow::kPause);
  EXPECT_EQ(run->kind(), "ok");
  EXPECT_EQ(run->logs().size(), 19);
  EXPECT_EQ(run->logs().back(), "error: 82 more errors came while the client was not reading");
}

TEST_F(WorkerTest, NoneStartsWhileOutputIsNotRead) {
  ScriptSpec spec;
  spec.source = "for _ = 1, 100 do thread.fork(task.yield, 'error(1)') end";
  const auto run = Start(spec, Flow::kPause);
  while (run->logs().empty()) EXPECT_EQ(Transcript("task.sleep(0.001)"), "");
  EXPECT_EQ(Transcript("task.sleep(0.05)"), "");
  EXPECT_EQ(run->logs().size(), 1);
  run->SetFlow(Flow::kContinue);
  run->script->ResumeOutput();
  EXPECT_EQ(run->kind(), "ok");
  EXPECT_EQ(run->logs().size(), 100);
}

TEST_F(WorkerTest, AnErrorThatLeadsToADeadlockIsLogged) {
  const auto run = Start(R"(
    local c = channel.new()
    thread.map(function(item) return assert(item, "cause"):recv() end, {c, false}))");
  EXPECT_EQ(run->kind(), "deadlock");
  EXPECT_THAT(run->logs(), ElementsAre(HasSubstr("cause")));
}

TEST_F(WorkerTest, GarbageInAnIdleWorkerIsNotUsage) {
  EXPECT_EQ(Transcript(R"(
    local gate = channel.new()
    for _ = 1, 12 do
      thread.spawn(function(c, idle)
        do local t = {} for i = 1, 1000 do t[i] = ("x"):rep(1000) end end
        c:send(true)
        idle:recv()
      end, gate, channel.open("idle"))
      gate:recv()
    end
    channel.open("idle"):close())",
                       {.memory_bytes = 4 * kMiB}),
            "");
}

TEST_F(WorkerTest, EndedWorkersLeaveNothingCharged) {
  EXPECT_EQ(Transcript("for _ = 1, 500 do thread.spawn('return ...', ('x'):rep(9999)):join() end",
                       {.memory_bytes = kMiB}),
            "");
}

TEST_F(WorkerTest, TheirNumberHasALimit) {
  options.limits.workers = 3;
  options.limits.workers_per_script = 2;
  const auto first = Start(R"(
    for _ = 1, 2 do thread.spawn([[(...):recv()]], channel.open("hold")) end
    print(pcall(thread.spawn, ""))
    print(pcall(thread.fork, print, "")))");
  ASSERT_TRUE(first->WaitForOutput("all)\nfalse"));
  EXPECT_EQ(Transcript("print(#thread.map('return 1', {1, 2, 3})) channel.open('hold'):close()"),
            "3\n");
  const std::string refusal =
      "false\ttoo many workers (the limit is 2 for a script and 3 for all)\n";
  EXPECT_EQ(first->transcript(), refusal + refusal);
}

TEST_F(WorkerTest, TheyEndWithTheScript) {
  const auto run = Start(R"(
    local c = channel.new()
    thread.spawn(function(ready)
      local _ <close> = setmetatable({}, {__close = function() print("closed") while true do end end})
      ready:send(true)
      while true do end
    end, c)
    c:recv()
    error("x", 0))");
  EXPECT_EQ(run->transcript(), "closed\nruntime: x");
}

TEST_F(WorkerTest, UnreadOutputSetsEveryWorkerAside) {
  ScriptSpec spec;
  spec.source = "for _ = 1, 20 do thread.spawn('print(1) print(2)') end";
  const auto run = Start(spec, Flow::kPause);
  ASSERT_TRUE(run->WaitForOutput("1"));
  EXPECT_EQ(Transcript("task.sleep(0.05)"), "");
  EXPECT_LE(run->output().size(), 2 * options.threads);
  run->SetFlow(Flow::kContinue);
  run->script->ResumeOutput();
  EXPECT_EQ(run->transcript().size(), 80);
}

// On one thread, nothing here ends unless every VM is set aside for the others.
TEST_F(WorkerTest, BusyOnesAreTimeSliced) {
  options.threads = 1;
  const auto busy = Start(R"(
    local c = channel.new(99)
    for _ = 1, 20 do thread.spawn("(...):send(1) while true do end", c) end
    while #c < 20 do end
    print("all run")
    while true do end)",
                          {.cpu = 1h});
  EXPECT_TRUE(busy->WaitForOutput("all run"));
  EXPECT_EQ(Transcript("print(task.timeout(0.01, thread.map, 'while true do end', {1}))"),
            "false\ttimeout\n");
}

TEST_F(WorkerTest, AVmMovesBetweenThreadsWithItsParkedStacks) {
  EXPECT_EQ(Transcript(R"(
    local workers = {}
    for i = 1, 5 do
      workers[i] = thread.spawn(function()
        return (("a"):gsub(".", function()
          local first = thread.id()
          while thread.id() == first do task.sleep(math.random() / 1e4) for _ = 1, 1e4 do end end
          return "moved"
        end))
      end)
    end
    for _ = 1, 3 do thread.spawn([[while not channel.open("done"):recv(0) do end]]) end
    for _, worker in ipairs(workers) do io.write(worker:join(), " ") end
    for _ = 1, 3 do channel.open("done"):send(true) end)",
                       {.cpu = 1h}),
            "moved moved moved moved moved ");
}

TEST_F(WorkerTest, AnIsolatedScriptHasItsOwnVmAndTheSameRules) {
  // Functions of the runtime's own Lua are shared by the scripts of one VM.
  ScriptSpec spec;
  spec.source = "print(task.every) channel.open('hold'):recv()";
  spec.isolated = true;
  const auto isolated = Start(spec);
  ASSERT_TRUE(isolated->WaitForOutput("\n"));
  EXPECT_EQ(Transcript("print(task.every)"), Transcript("print(task.every)"));
  const std::string in_main_vm = Transcript("print(task.every) channel.open('hold'):send(1)");
  EXPECT_NE(isolated->transcript(), in_main_vm);

  spec.source = "print(io.open, thread.spawn('return 1'):join()) local t while true do t = {t} end";
  spec.limits.memory_bytes = kMiB;
  EXPECT_EQ(Start(spec)->transcript(),
            "nil\t1\nmemory: the script passed its memory limit of 1 MiB");
}

}  // namespace
}  // namespace luad::testing
