// How services load, replace each other and run as copies.

#include <set>
#include <thread>

#include "tests/runtime/service_harness.h"

namespace luad::testing {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;
using ::testing::StartsWith;

using DeployTest = ServiceTest;

TEST_F(DeployTest, SaysWhyItDidNotLoad) {
  limits = {.cpu = 50ms, .timeout = 500ms};
  const auto load = [this](const char* source) { return Deploy(source).run->transcript(); };
  EXPECT_THAT(load("return {"), StartsWith("syntax: s.lua:1:"));
  EXPECT_EQ(load("error('no', 0)"), "runtime: no");
  EXPECT_EQ(load(""),
            "value: a service must return a table of functions, but this one returned nil");
  EXPECT_THAT(load("return print"), HasSubstr("returned a function"));
  EXPECT_THAT(load(R"(return {["\xff"] = print})"), HasSubstr("must be UTF-8"));
  EXPECT_EQ(load("task.sleep(60)"), "timeout: the service did not load within 500ms");
  EXPECT_THAT(load("while true do end"), StartsWith("cpu: the main task passed"));
  EXPECT_THAT(load("channel.new():recv()"), StartsWith("deadlock"));
  EXPECT_EQ(load("task.spawn(error, 'typo') return {}"), "runtime: typo");
  EXPECT_THAT(Call("any"), StartsWith("NOT_FOUND"));
}

TEST_F(DeployTest, TheTimeLimitIsForLoadingOnly) {
  limits.timeout = 500ms;
  Deploy("return {nap = function() task.sleep(0.6) end}");
  EXPECT_EQ(Call("nap"), "[]");
}

TEST_F(DeployTest, RefusesBadNames) {
  for (const std::string& name : {std::string(), std::string("a b"), std::string("-a"),
                                  std::string("a/b"), std::string(129, 'a')}) {
    EXPECT_EQ(runtime().CreateService({name, {}}, std::make_shared<testing::Run>()).status().code(),
              absl::StatusCode::kInvalidArgument);
  }
}

TEST_F(DeployTest, CallsInFlightFinishOnTheirVersion) {
  const Deployed old = Deploy(R"(
    task.spawn(function()
      local _ <close> = setmetatable({}, {__close = function() print("background closed") end})
      task.sleep(60)
    end)
    return {f = function() print("began") return "old", channel.open("gate"):recv() end})");
  Client client = Connect();
  client.Send("f");
  ASSERT_TRUE(old.run->WaitForOutput("began"));
  Deploy("return {f = function() channel.open('gate'):send(1) return 'new' end}");
  EXPECT_EQ(old.run->output(), "began\n");
  EXPECT_EQ(Call("f"), R"(["new"])");
  EXPECT_EQ(client.Next(), R"(["old",1])");
  EXPECT_EQ(old.run->transcript(), "began\nbackground closed\n");
}

TEST_F(DeployTest, NoCallIsDroppedAcrossDeploys) {
  constexpr const char* kSource = "return {f = function() task.yield() return 1 end}";
  Deploy(kSource);
  std::atomic<bool> done = false;
  std::thread load([this, &done] {
    Client client = Connect();
    const std::vector<ServiceCall> calls(300, {{}, "s", "f", ""});
    while (!done) {
      client.caller->Send(calls);
      for (size_t i = 0; i < calls.size(); ++i) ASSERT_EQ(client.Next(), "[1]");
    }
  });
  for (int i = 0; i < 60; ++i) {
    workers = i % 3;
    Deploy(kSource);
  }
  done = true;
  load.join();
}

TEST_F(DeployTest, CallsWaitForAPublishedServiceToLoad) {
  const Deployed deployed = Create("task.sleep(0.01) return {f = function() return 1 end}");
  deployed.service->Publish();
  Client client = Connect();
  client.Send("f");
  deployed.service->Load();
  EXPECT_EQ(client.Next(), "[1]");
}

TEST_F(DeployTest, CallsMoveOnFromAVersionThatNeverLoaded) {
  const Deployed stuck = Create("print('loading') task.sleep(60)");
  stuck.service->Publish();
  stuck.service->Load();
  Client client = Connect();
  client.Send("f");
  ASSERT_TRUE(stuck.run->WaitForOutput("loading"));
  Deploy("return {f = function() return 2 end}");
  EXPECT_EQ(client.Next(), "[2]");
  EXPECT_EQ(stuck.run->kind(), "ok");
}

TEST_F(DeployTest, RetiringAnOldVersionLeavesTheNewOne) {
  const Deployed old = Deploy("return {one = function() return 1 end}");
  const Deployed current = Deploy("return {one = function() return 1 end}");
  old.service->Retire();
  EXPECT_EQ(Call("one"), "[1]");
  current.service->Retire();
  EXPECT_THAT(Call("one"), StartsWith("NOT_FOUND"));
  EXPECT_EQ(current.run->kind(), "ok");
}

TEST_F(DeployTest, WorkersAreCopiesThatShareTheCalls) {
  workers = 3;
  const Deployed deployed = Deploy(R"(
    local me = math.random(0)
    return {me = function() return me end, hold = function() task.sleep(60) end})");
  EXPECT_EQ(deployed.run->script->Status().value().workers, 3);
  const auto copies_seen = [this] {
    return std::set{Call("me"), Call("me"), Call("me"), Call("me")}.size();
  };
  EXPECT_EQ(copies_seen(), 3);
  Connect().caller->Send(std::vector<ServiceCall>(2, {{}, "s", "hold", ""}));
  EXPECT_EQ(copies_seen(), 1);
}

TEST_F(DeployTest, OneCopyThatFailsToLoadFailsAll) {
  workers = 3;
  ASSERT_EQ(Transcript("channel.open('one'):send(1)"), "");
  const Deployed deployed = Deploy("assert(not channel.open('one'):recv(0), 'unlucky') return {}");
  EXPECT_EQ(deployed.run->WaitUntilLoaded(), std::nullopt);
  EXPECT_THAT(deployed.run->message(), HasSubstr("unlucky"));
}

}  // namespace
}  // namespace luad::testing
