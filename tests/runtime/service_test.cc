// Calls of a service: their results, limits and failures.

#include <map>
#include <thread>

#include "tests/runtime/service_harness.h"

namespace luad::testing {
namespace {

using namespace std::chrono_literals;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Optional;
using ::testing::StartsWith;

constexpr const char* kCounter = R"(
  local count, gate = 0, channel.new()
  local function spin() while true do end end
  return {
    add = function(a, b) return a + b, a * b end,
    bump = function() count = count + 1 return count end,
    hold = function()
      local _ <close> = setmetatable({}, {__close = function() print("closed") end})
      print("holding")
      return gate:recv()
    end,
    release = function(value) return gate:send(value) end,
    fail = function() error("boom") end,
    unsendable = function() return {print} end,
    spin = function() print("spinning") spin() end,
    spin_with_waits = function() while true do task.yield() end end,
    spin_in_pcall = function() while true do pcall(spin) end end,
    spin_in_coroutine = function() coroutine.wrap(spin)() end,
    spin_in_group = function() while true do task.all{function() end} end end,
    spin_in_tasks = function() task.spawn(spin) task.spawn(spin):join() end,
    spin_in_worker = function() pcall(thread.map, "while true do end", {1, 2}) task.sleep(60) end,
    spin_in_unjoined_worker = function() thread.spawn("while true do end") task.sleep(60) end,
    spin_in_child = function() script.eval("while true do end", {cpu = 60}) task.sleep(60) end,
    spin_in_collector = function() while true do collectgarbage() end end,
    hoard = function() kept = {} while true do kept[#kept + 1] = {} end end,
    size = 3,
  })";

TEST_F(ServiceTest, KeepsStateBetweenCalls) {
  const Deployed deployed = Deploy(
      "local n = 0 return {b = function() n = n + 1 return n end, "
      "a = function(x, y) return x + y, nil end, c = 1}");
  EXPECT_THAT(deployed.run->WaitUntilLoaded(), Optional(ElementsAre("a", "b")));
  EXPECT_EQ(Call("a", {2, 3}), "[5,null]");
  EXPECT_EQ(Call("b"), "[1]");
  EXPECT_EQ(Call("b"), "[2]");
  EXPECT_EQ(Call("c"), "NOT_FOUND: service 's' has no function 'c'; it has a, b");
  const CallCounts counts = deployed.service->counts();
  EXPECT_EQ(std::tuple(counts.answered, counts.failed, counts.in_flight), std::tuple(4, 1, 0));
}

TEST_F(ServiceTest, RefusesBadCallsOfABatchOneByOne) {
  Deploy(kCounter);
  const Client client = Connect();
  client.caller->Send(std::vector<ServiceCall>{{{1, 10}, "s", "bump", ""},
                                               {{2, 20}, "s", "bump", "\xc1"},
                                               {{3, 30}, "nobody", "bump", ""},
                                               {{4, 40}, "s", "bump", ""}});
  std::map<uint64_t, std::string> seen;
  for (int i = 0; i < 4; ++i) {
    const Answer answer = client.answers->Next();
    EXPECT_EQ(answer.tag.note, answer.tag.id * 10);
    seen[answer.tag.id] = answer.refusal.ok() ? answer.packed_results : answer.refusal.ToString();
  }
  EXPECT_EQ(seen[1], "\x91\x01");
  EXPECT_THAT(seen[2], StartsWith("INVALID_ARGUMENT"));
  EXPECT_EQ(seen[3], "NOT_FOUND: there is no service named 'nobody'");
  EXPECT_EQ(seen[4], "\x91\x02");
}

TEST_F(ServiceTest, BelongsToOneNamespace) {
  Deploy(kCounter);
  Client stranger = Connect("s", "other");
  stranger.Send("bump");
  EXPECT_THAT(stranger.Next(), StartsWith("NOT_FOUND"));
}

TEST_F(ServiceTest, ACallMayWaitForAnother) {
  Deploy(kCounter);
  Client client = Connect();
  client.Send("hold");
  EXPECT_EQ(Call("release", {7}), "[true]");
  EXPECT_EQ(client.Next(), "[7]");
}

TEST_F(ServiceTest, AnErrorFailsItsCallAlone) {
  Deploy(kCounter);
  EXPECT_EQ(Call("bump"), "[1]");
  EXPECT_EQ(Call("fail"), "runtime: s.lua:13: boom");
  EXPECT_EQ(Call("unsendable"), "value: result 1[1]: a function cannot be sent");
  EXPECT_EQ(Call("bump"), "[2]");
}

TEST_F(ServiceTest, TheCpuLimitFailsItsCallAlone) {
  limits.cpu = 50ms;
  const Deployed deployed = Deploy(kCounter);
  Client waiting = Connect();
  waiting.Send("hold");
  const std::vector<std::string> functions = deployed.run->WaitUntilLoaded().value();
  for (const std::string& function : functions) {
    if (!function.starts_with("spin")) continue;
    EXPECT_EQ(Call(function), "cpu: the call passed its CPU limit of 50ms") << function;
  }
  // Longer than an error may go unjoined.
  std::this_thread::sleep_for(1100ms);
  EXPECT_EQ(Call("release", {1}), "[true]");
  EXPECT_EQ(waiting.Next(), "[1]");
}

TEST_F(ServiceTest, ACpuFailureShowsWhereTheCallWas) {
  limits.cpu = 50ms;
  Deploy(kCounter);
  Client client = Connect();
  client.Send("spin");
  EXPECT_THAT(client.answers->Next().failure.value().traceback,
              StartsWith("s.lua:3: in function 'spin'\ns.lua:15:"));
}

TEST_F(ServiceTest, HasNoLifetimeCpuLimit) {
  limits.cpu = 100ms;
  const Deployed deployed = Deploy(R"(
    local full = channel.new(1)
    local function burn(seconds, between)
      local stop = os.clock() + seconds
      while os.clock() < stop do between() end
    end
    local function never_blocks() full:send(1) full:recv() end
    task.spawn(function()
      burn(0.2, task.yield)
      burn(0.2, never_blocks)
      coroutine.wrap(burn)(0.2, never_blocks)
      thread.map("local stop = os.clock() + 0.02 while os.clock() < stop do end",
                 {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16})
      print("done")
    end)
    return {work = function() burn(0.02, os.clock) end})");
  EXPECT_TRUE(deployed.run->WaitForOutput("done")) << deployed.run->message();
  for (int i = 0; i < 10; ++i) EXPECT_EQ(Call("work"), "[]");
}

TEST_F(ServiceTest, ABackgroundTaskGetsAValueThatTakesSlicesToUnpack) {
  const Deployed deployed = Deploy(R"(
    local pipe, rows = channel.new(), {}
    for i = 1, 200000 do rows[i] = {i} end
    task.spawn(function()
      local received = pipe:recv()
      print(#received, received[200000][1])
    end)
    return {send = function() pipe:send(rows) end})");
  EXPECT_EQ(Call("send"), "[]");
  EXPECT_TRUE(deployed.run->WaitForOutput("200000\t200000\n"));
}

TEST_F(ServiceTest, WhatACallStartedOutlivesItsLimit) {
  limits.cpu = 100ms;
  const Deployed deployed = Deploy(R"(
    local function burn(name)
      local stop = os.clock() + 0.3
      while os.clock() < stop do task.yield() end
      print(name)
    end
    return {start = function() task.spawn(burn, "task") thread.spawn(burn, "worker") end})");
  EXPECT_EQ(Call("start"), "[]");
  EXPECT_TRUE(deployed.run->WaitForOutput("task"));
  EXPECT_TRUE(deployed.run->WaitForOutput("worker"));
}

TEST_F(ServiceTest, ABackgroundTaskThatNeverWaitsFailsTheService) {
  limits.cpu = 50ms;
  const Deployed deployed =
      Deploy("task.spawn(function() task.sleep(0.01) while true do end end) return {}");
  EXPECT_EQ(deployed.run->transcript(),
            "cpu: task 2 passed the CPU limit of 50ms between two waits");
}

TEST_F(ServiceTest, AnErrorThatNobodyJoinsFailsTheService) {
  const Deployed deployed = Deploy(R"(
    return {leave = function() task.spawn(error, "lost") task.yield() end,
            hold = function() task.sleep(60) end})");
  Client waiting = Connect();
  waiting.Send("hold");
  EXPECT_EQ(Call("leave"), "[]");
  EXPECT_EQ(deployed.run->transcript(), "runtime: lost");
  EXPECT_EQ(waiting.Next(), "runtime: service 's' failed: lost");
  EXPECT_EQ(Call("leave"), "UNAVAILABLE: service 's' failed: lost");
}

TEST_F(ServiceTest, ACallMayTakeItsTimeToJoin) {
  const Deployed deployed = Deploy(R"(
    return {late = function()
              local failing = task.spawn(error, "late")
              task.sleep(1.2)
              return pcall(failing.join, failing)
            end,
            both = function()
              local a, b = task.spawn(error, "a"), task.spawn(error, "b")
              a:join()
              b:join()
            end})");
  EXPECT_EQ(Call("both"), "runtime: a");
  EXPECT_EQ(Call("late"), R"([false,"late"])");
  EXPECT_THAT(deployed.run->logs(), Contains(HasSubstr("nobody has joined it: b")));
}

TEST_F(ServiceTest, WhatAFailedCallStartedCannotFailTheService) {
  limits.cpu = 100ms;
  const Deployed deployed = Deploy(R"(
    local function fail_later() task.sleep(0.1) task.spawn(error, "grandchild") error("child") end
    local function spin_later() task.sleep(0.1) while true do end end
    return {start = function()
              task.spawn(fail_later)
              task.spawn(spin_later)
              thread.spawn(spin_later):join()
            end,
            raise = function() task.spawn(fail_later) error("first", 0) end,
            nap = function() task.sleep(1.5) end})");
  Client client = Connect();
  client.Send("start", {}, 30ms);
  EXPECT_THAT(client.Next(), StartsWith("timeout"));
  EXPECT_EQ(Call("raise"), "runtime: first");
  ASSERT_TRUE(deployed.run->WaitForLog("nobody has joined it: grandchild"));
  EXPECT_EQ(Call("nap"), "[]");
}

TEST_F(ServiceTest, ACancelledCallFinishesAShortChange) {
  const Deployed deployed = Deploy(R"(
    local a, b = 100, 0
    return {move = function()
              a = a - 1
              print("halfway")
              local stop = os.clock() + 0.05
              while os.clock() < stop do end
              b = b + 1
              task.sleep(60)
            end,
            sum = function() return a + b end})");
  Client client = Connect();
  client.Send("move");
  ASSERT_TRUE(deployed.run->WaitForOutput("halfway"));
  client.caller->Cancel({ErrorKind::kCancelled, "gone"});
  EXPECT_EQ(client.Next(), "cancelled: gone");
  EXPECT_EQ(Call("sum"), "[100]");
}

TEST_F(ServiceTest, AWaitingCallTimesOutWhileAnotherComputes) {
  limits.cpu = 1h;
  const Deployed deployed = Deploy(kCounter);
  Client client = Connect();
  client.Send("hold", {}, 300ms);
  Connect().Send("spin");
  EXPECT_THAT(client.Next(), StartsWith("timeout"));
}

TEST_F(ServiceTest, AValueThatWouldNotFitIsRefused) {
  limits = {.cpu = 100s, .memory_bytes = 4 * kMiB};
  Deploy(R"(return {count = function(t) return #t end, tree = function()
              local t = {} for _ = 1, 6 do t = {t, t, t, t, t, t, t, t} end return t
            end})");
  EXPECT_EQ(Transcript(R"(
    local t = {} for _ = 1, 6 do t = {t, t, t, t, t, t, t, t} end
    print(pcall(service.call, "s", "count", t))
    print(pcall(service.call, "s", "tree"))
    -- These fit, though not beside each other's garbage.
    for _ = 1, 10 do assert(service.call("s", "count", {t[1][1], t[1][1], t[1][1], t[1][1]}) == 4) end)",
                       {.memory_bytes = 8 * kMiB}),
            "false\tthe call does not fit in what service 's' has left of its 4 MiB of memory\n"
            "false\tthe answer does not fit in what is left of 8 MiB\n");
}

TEST_F(ServiceTest, CallsThatWaitAreRefusedBeforeTheyUseUpTheMemory) {
  limits.memory_bytes = 2 * kMiB;
  const Deployed deployed = Deploy(R"(
    local gate = channel.open("gate")
    return {hold = function(_) gate:recv() return 1 end, ping = function() return 2 end})");
  for (const char* argument : {"nil", "('x'):rep(20000)"}) {
    EXPECT_EQ(Transcript(std::string("local argument = ") + argument + R"(
      local held, refusal, calls = 0, nil, {}
      for i = 1, 2500 do
        calls[i] = task.spawn(function()
          local ok, problem = pcall(service.call, "s", "hold", argument)
          if ok then held = held + 1 else refusal = problem end
        end)
      end
      repeat task.sleep(0.001) until refusal
      local opener = task.every(0.001, function()
        repeat until not channel.open("gate"):send(true, 0)
      end)
      for _, call in ipairs(calls) do call:join() end
      opener:cancel()
      repeat until not channel.open("gate"):recv(0)
      print(held > 50, refusal))",
                         {.cpu = 100s}),
              "true\tthe call does not fit in what service 's' has left of its 2 MiB of memory\n");
    EXPECT_EQ(Call("ping"), "[2]");
  }
}

TEST_F(ServiceTest, GivesUpTheCoroutinesOfABurstOfCalls) {
  Deploy(R"(
    local gate, waiting = channel.new(), 0
    return {
      meet = function()
        waiting = waiting + 1
        if waiting == 900 then gate:close() end
        gate:recv()
      end,
      kib = function() collectgarbage() return collectgarbage("count") end,
    })");
  EXPECT_EQ(Transcript(R"(
    local function meet() service.call("s", "meet") end
    local before, calls = service.call("s", "kib"), {}
    for i = 1, 900 do calls[i] = meet end
    task.all(calls)
    repeat task.sleep(0.05) until service.call("s", "kib") < before + 200
    task.all(calls)
    print("done"))"),
            "done\n");
}

TEST_F(ServiceTest, CancelledCallsDoNotPileUpBehindOneThatWaits) {
  const Deployed loading = Create("task.sleep(600)");
  loading.service->Publish();
  loading.service->Load();
  Connect().Send("first");
  std::weak_ptr<Answers> observer;
  {
    Client client = Connect();
    observer = client.answers;
    client.Send("second");
    client.caller->Cancel({ErrorKind::kCancelled, "gone"});
    EXPECT_EQ(client.Next(), "cancelled: gone");
  }
  EXPECT_EQ(Transcript(""), "");
  EXPECT_TRUE(observer.expired());
}

TEST_F(ServiceTest, TheMemoryLimitIsTheWholeServices) {
  limits.memory_bytes = 2 * kMiB;
  const Deployed deployed = Deploy(kCounter);
  EXPECT_EQ(Call("hoard"),
            "memory: service 's' failed: the script passed its memory limit of 2 MiB");
  EXPECT_EQ(deployed.run->kind(), "memory");
}

TEST_F(ServiceTest, FinishedCallsLeaveNothingBehind) {
  limits.memory_bytes = 1 * kMiB;
  Deploy(kCounter);
  Client client = Connect();
  const std::vector<ServiceCall> calls(30'000, {{}, "s", "bump", ""});
  client.caller->Send(calls);
  for (size_t i = 1; i <= calls.size(); ++i)
    ASSERT_EQ(client.Next(), "[" + std::to_string(i) + "]");
}

TEST_F(ServiceTest, CancellingReachesWaitingComputingAndQueuedCalls) {
  const Deployed deployed = Deploy(kCounter);
  Client client = Connect();
  client.Send("hold");
  client.Send("spin");
  ASSERT_TRUE(deployed.run->WaitForOutput("spinning"));
  client.Send("bump");
  client.caller->Cancel({ErrorKind::kCancelled, "gone"});
  client.Send("bump");
  for (int i = 0; i < 4; ++i) EXPECT_EQ(client.Next(), "cancelled: gone");
  EXPECT_THAT(deployed.run->output(), HasSubstr("closed"));
  EXPECT_EQ(Call("bump"), "[1]");
}

TEST_F(ServiceTest, ACallTimesOutAlsoBeforeItStarts) {
  const Deployed deployed = Deploy(kCounter);
  Client client = Connect();
  client.Send("hold", {}, 20ms);
  EXPECT_EQ(client.Next(), "timeout: the call passed its time limit of 20ms");

  Client busy = Connect();
  busy.Send("spin");
  ASSERT_TRUE(deployed.run->WaitForOutput("spinning"));
  client.Send("bump", {}, 20ms);
  EXPECT_THAT(client.Next(), StartsWith("timeout"));
  busy.caller->Cancel({ErrorKind::kCancelled, "enough"});
  EXPECT_EQ(Call("bump"), "[1]");
}

TEST_F(ServiceTest, RefusesCallsPastItsLimits) {
  options.limits.running_calls = 2;
  options.limits.queued_call_bytes = 4 * kKiB;
  Deploy(kCounter);
  Client client = Connect();
  for (int i = 0; i < 3; ++i) client.Send("hold");
  EXPECT_EQ(client.Next(),
            "RESOURCE_EXHAUSTED: service 's' has reached the limit of 2 calls at once");

  const Deployed loading = Create("task.sleep(60)", "slow");
  loading.service->Publish();
  loading.service->Load();
  Client flood = Connect("slow");
  for (int i = 0; i < 100; ++i) flood.Send("f");
  EXPECT_THAT(flood.Next(), HasSubstr("limit of 4 KiB of calls that wait to start"));
}

TEST_F(ServiceTest, ShutdownInterruptsCalls) {
  const Deployed deployed = Deploy(kCounter);
  Client client = Connect();
  client.Send("hold");
  ASSERT_TRUE(deployed.run->WaitForOutput("holding"));
  runtime().Shutdown();
  EXPECT_EQ(client.Next(), "interrupted: the daemon is shutting down");
  EXPECT_EQ(Call("bump"), "UNAVAILABLE: the daemon is shutting down");
}

TEST_F(ServiceTest, ScriptsCallServices) {
  options.limits.running_calls = 50;
  const Deployed counter = Deploy(kCounter);
  Deploy(R"(return {raise = function(value) error(value) end,
                    forever = function() return service.call("t", "forever") end})",
         "t");
  EXPECT_EQ(Transcript(R"(
    print(service.call("s", "add", 2, 3))
    print(thread.spawn(function() return service.call("s", "add", 4, 5) end):join())
    print(coroutine.wrap(service.call)("s", "bump"))
    print(select(2, pcall(service.call, "t", "raise", {code = 7})).code)
    print(pcall(service.call, "nobody", "f"))
    print(pcall(service.call, "s", "add", print))
    print(select(2, pcall(service.call, "t", "forever")))
    print(task.timeout(0.2, service.call, "s", "hold")))"),
            "5\t6\n9\t20\n1\n7\n"
            "false\tthere is no service named 'nobody'\n"
            "false\targument 1: a function cannot be sent\n"
            "t.lua:2: service 't' has reached the limit of 50 calls at once\n"
            "false\ttimeout\n");
  EXPECT_TRUE(counter.run->WaitForOutput("closed"));

  const auto failing = Start("service.call('s', 'fail')");
  EXPECT_EQ(failing->message(), "s.lua:13: boom");
  EXPECT_EQ(failing->outcome().failure->traceback,
            "s.lua:13: in function <s.lua:13>\nservice.call: in s.fail\nscript:1: in main chunk");
}

}  // namespace
}  // namespace luad::testing
