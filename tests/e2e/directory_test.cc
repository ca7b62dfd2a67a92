// List, Cancel and Inspect.

#include "tests/e2e/api.h"

namespace luad::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::vector<std::string> Rows(const v1::ListResponse& list) {
  std::vector<std::string> rows;
  for (const v1::ScriptInfo& info : list.scripts()) {
    rows.push_back(info.kind() + " " + info.name() + " " + info.state());
  }
  return rows;
}

TEST(List, ShowsEveryKindNewestFirst) {
  const Api api;
  api.Deploy("s", "return {f = print}", R"({"file": "s.lua"})");
  Must(api.Wait(api.Submit("error()", R"({"name": "bad.lua"})")));
  const RpcCall run = api.StartWatched("Run", "task.sleep(60)");
  api.Submit("task.sleep(60)", R"({"name": "long.lua", "args": ["hunter2"]})");
  RpcCall repl = api.Open("Repl");
  repl.Write("");
  Next<v1::ReplResponse>(repl);

  EXPECT_THAT(Rows(api.List()), ElementsAre("repl repl running", "job long.lua running",
                                            "script script running", "service s running"));
  const v1::ListResponse all = api.List(R"({"all": true})");
  EXPECT_THAT(Rows(all),
              ElementsAre("repl repl running", "job long.lua running", "script script running",
                          "job bad.lua failed", "service s running"));
  EXPECT_THAT(all.DebugString(), testing::Not(HasSubstr("hunter2")));
  EXPECT_EQ(all.scripts(4).version(), 1);
}

TEST(List, PagesHoldWhileJobsStartAndEnd) {
  const Api api;
  std::vector<std::string> ids;
  for (int i = 0; i < 30; ++i) ids.push_back(api.Submit(i % 3 == 0 ? "" : "task.sleep(60)"));
  std::vector<std::string> listed;
  std::string token;
  do {
    const auto page = api.List(R"({"all": true, "pageSize": 5, "pageToken": ")" + token + "\"}");
    EXPECT_EQ(page.scripts_size(), 5);
    for (const v1::ScriptInfo& info : page.scripts()) listed.insert(listed.begin(), info.id());
    token = page.next_page_token();
    api.Submit("");
    Must(api.Cancel(ids[listed.size() - 1]));
  } while (!token.empty());
  EXPECT_EQ(listed, ids);
  EXPECT_TRUE(Fails(api.Start("List", FromJson<v1::ListRequest>(R"({"pageToken": "7"})")).Finish(),
                    Code::kInvalidArgument, "page_token"));
}

TEST(Cancel, EndsAJobOrSaysHowItEnded) {
  const Api api;
  const std::string busy = api.Submit("while true do pcall(function() while true do end end) end");
  EXPECT_EQ(Must(api.Cancel(busy)), "cancelled");
  EXPECT_EQ(Must(api.Get(busy)).error().kind(), "cancelled");
  EXPECT_EQ(Must(api.Cancel(busy)), "cancelled");
  const std::string done = api.Submit("");
  Must(api.Wait(done));
  EXPECT_EQ(Must(api.Cancel(done)), "done");
  EXPECT_TRUE(Fails(api.Cancel("nobody"), Code::kNotFound, "'nobody'"));
  api.Deploy("s", "return {f = print}");
  EXPECT_TRUE(Fails(api.Cancel("s"), Code::kNotFound, "undeploy"));
}

TEST(Cancel, TheClientOfARunStillGetsItsOutputAndItsEnd) {
  const Api api;
  RpcCall run = api.Start("Run", Script(R"(
    local _ <close> = setmetatable({}, {__close = function() print("bye") end})
    channel.open("running"):send(true)
    while true do print(("x"):rep(60000)) end)"));
  const std::string id = Next<v1::RunResponse>(run).started().id();
  api.AwaitSignal("running");
  EXPECT_EQ(Must(api.Cancel(id)), "cancelled");
  const auto events = Events(std::move(run));
  EXPECT_THAT(events.at(events.size() - 2).output().text(), testing::EndsWith("bye\n"));
  EXPECT_EQ(events.back().finished().error().kind(), "cancelled");
}

TEST(Inspect, GroupsTheTasksOfABusyJob) {
  const Api api;
  const std::string id = api.Submit(R"(
    for i = 1, 50 do task.spawn(function() task.sleep(60) end) end
    task.yield() channel.open("running"):send(true)
    while true do end)",
                                    R"({"name": "busy.lua"})");
  api.AwaitSignal("running");
  const v1::InspectResponse reply = Must(api.Inspect(id));
  EXPECT_EQ(reply.info().kind(), "job");
  ASSERT_EQ(reply.groups_size(), 2);
  EXPECT_THAT(reply.groups(0).traceback(), HasSubstr("busy.lua:"));
  EXPECT_FALSE(reply.groups(0).tasks().at(0).has_waited());
  EXPECT_EQ(reply.groups(1).count(), 50);
  EXPECT_THAT(reply.groups(1).tasks().at(0).state(), HasSubstr("task.sleep"));
  EXPECT_TRUE(reply.groups(1).tasks().at(0).has_waited());

  Must(api.Cancel(id));
  EXPECT_TRUE(Fails(api.Inspect(id), Code::kNotFound, id + "' has ended (cancelled)"));
}

TEST(Inspect, PointsToVersionsThatStillHaveCalls) {
  const Api api;
  const std::string source = R"(return {hang = function()
    channel.open("running"):send(1) channel.open("go"):recv() end})";
  const std::string old = api.Deploy("s", source).id();
  RpcCall call = api.Start("Call", CallOf("s", "hang"));
  api.AwaitSignal("running");
  const std::string expected = R"({"version": 1, "callsInFlight": 1, "id": ")" + old + "\"}";
  EXPECT_TRUE(Is(api.Deploy("s", source).draining().at(0), expected));
  EXPECT_TRUE(Is(Must(api.Inspect("s")).draining().at(0), expected));
  EXPECT_EQ(api.Logs(old), api.Logs("s"));
  EXPECT_THAT(api.Luactl({"services"}).out, HasSubstr(old + " (1 call)"));
  EXPECT_THAT(api.Luactl({"inspect", "s"}).out,
              HasSubstr("Version 1 is draining, with 1 call: luactl inspect " + old));
  for (const auto& command :
       {api.Luactl({"services", "-o", "json"}), api.Luactl({"inspect", "s", "-o", "json"})}) {
    EXPECT_THAT(command.out, HasSubstr(old + R"(","version":1,"calls_in_flight":1})"));
  }

  Require(api.Undeploy("s"));
  EXPECT_TRUE(Fails(api.Inspect("s"), Code::kNotFound, "still has calls, as the script " + old));
  EXPECT_TRUE(Fails(api.Start("Watch", About<v1::WatchRequest>(old)).Finish(), Code::kNotFound,
                    "has no log"));
  api.Signal("go");
  Must(Await<v1::CallResponse>(std::move(call)));
  EXPECT_TRUE(Eventually([&] { return api.List().scripts().empty(); }));
  EXPECT_TRUE(api.Deploy("s", source).draining().empty());
}

TEST(Inspect, FindsAServiceByName) {
  const Api api;
  const std::string id =
      api.Deploy("s",
                 "return {hang = function() channel.open('running'):send(1) task.sleep(60) end}")
          .id();
  const RpcCall call = api.Start("Call", CallOf("s", "hang"));
  api.AwaitSignal("running");
  const v1::InspectResponse reply = Must(api.Inspect("s"));
  EXPECT_EQ(reply.info().id(), id);
  EXPECT_EQ(reply.info().kind(), "service");
  EXPECT_THAT(reply.DebugString(), HasSubstr("a call of hang"));
}

}  // namespace
}  // namespace luad::test
