// Deploy, Undeploy, ListServices, and what happens when a service dies.

#include <future>
#include <thread>

#include "tests/e2e/api.h"
#include "tests/support/footprint.h"

namespace luad::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

// A service whose `get` gives `value`.
std::string Giving(int value) {
  return "return {get = function() return " + std::to_string(value) + " end}";
}

double Get(const Api& api, const std::string& service) {
  return Must(api.Call(service, "get")).results().at(0).number_value();
}

v1::Service Only(const Api& api) { return api.ListServices().services().at(0); }

// It has an argument of 2 MiB, whose size `get` gives.
v1::DeployRequest Heavy(const std::string& name, const std::string& prelude) {
  v1::DeployRequest request = Version(name, prelude + R"(
    local size = #...
    return {get = function() return size end})");
  request.add_args()->set_string_value(std::string(2 << 20, 'x'));
  return request;
}

TEST(Service, ThatDoesNotFitAtTheStartIsReadFromTheDiskLater) {
  constexpr int kServices = 60;
  Api api;
  // Each loads once, until its key is deleted.
  for (int i = 0; i < kServices; ++i) {
    const std::string name = "s" + std::to_string(i);
    const std::string once =
        "local key = '" + name + "' assert(not store.get(key)) store.set(key, 1)";
    const v1::DeployResponse deployed = Must(api.TryDeploy(Heavy(name, once)));
    Require(api.Cancel(deployed.service().id()).status());
  }
#ifdef LUAD_USES_MIMALLOC
  const auto resident = [&] { return Footprint::Of(api.process().pid()).resident_bytes; };
  EXPECT_TRUE(Eventually([&] { return resident() < kServices * (size_t{2} << 20); })) << resident();
#endif
  api.Deploy("light", Giving(7));
  api.Restart({.flags = {"--total-memory", "64MiB"}});
  EXPECT_EQ(Get(api, "light"), 7);
  // They did not all fit at the start, and come back all the same. The others keep trying to load,
  // which could take the memory from the last again.
  for (int i = 0; i < kServices - 1; ++i) Require(api.Undeploy("s" + std::to_string(i)));
  EXPECT_FALSE(api.Eval("store.delete('s59')").has_error());
  EXPECT_TRUE(Eventually([&] { return api.Call("s59", "get").ok(); }));
  EXPECT_THAT(api.Logs("s59"), HasSubstr("do not all fit in memory"));
  EXPECT_EQ(Get(api, "s59"), 2 << 20);
}

TEST(Service, IsDeployedCalledAndRemoved) {
  const Api api;
  const v1::DeployResponse reply = Must(api.TryDeploy(Version("counter", R"(
    local n = require("start") + ...
    print("loading", arg[0]) log.warn("soon")
    return {next = function() n = n + 1 return n end, fail = function() error({code = 7}) end})",
                                                              R"({"args": [10],
    "modules": [{"name": "start", "source": "return 100"}]})")));
  EXPECT_EQ(reply.output(), "loading\tcounter\n");
  EXPECT_TRUE(Is(reply.logs().at(0), R"({"level": "warn", "text": "soon"})"));
  EXPECT_EQ(reply.service().version(), 1);
  EXPECT_EQ(reply.service().state(), "running");
  EXPECT_THAT(reply.service().functions(), ElementsAre("fail", "next"));

  EXPECT_TRUE(Is(Must(api.Call("counter", "next")), R"({"results": [111]})"));
  EXPECT_TRUE(Is(Must(api.Call("counter", "fail")).error().value(), R"({"code": 7})"));
  EXPECT_TRUE(Is(api.Eval("return service.call('counter', 'next')"), R"({"results": [112]})"));
  EXPECT_EQ(Only(api).calls(), 3);
  EXPECT_EQ(Only(api).failed_calls(), 1);

  EXPECT_EQ(api.Undeploy("counter"), absl::OkStatus());
  EXPECT_TRUE(Is(api.ListServices(), "{}"));
  EXPECT_TRUE(Fails(api.Call("counter", "next"), Code::kNotFound, "'counter'"));
  EXPECT_TRUE(Fails(api.Undeploy("counter"), Code::kNotFound, "'counter'"));
  EXPECT_TRUE(Eventually([&] { return api.List().scripts().empty(); }));
  EXPECT_EQ(api.Deploy("counter", Giving(1)).version(), 1);
  EXPECT_EQ(api.Logs("counter"), "[info] version 1 is deployed\n");
}

TEST(Service, AVersionThatDoesNotLoadChangesNothing) {
  const Api api;
  const std::string id = api.Deploy("s", Giving(1)).id();
  const auto deploy = [&](const std::string& source, const std::string& json = "{}") {
    return Must(api.TryDeploy(Version("s", source, json)));
  };
  EXPECT_EQ(deploy("return {").error().kind(), "syntax");
  EXPECT_THAT(deploy("return 1").error().message(), HasSubstr("table"));
  EXPECT_EQ(deploy("task.sleep(60)", R"({"limits": {"timeout": "0.05s"}})").error().kind(),
            "timeout");
  const v1::DeployResponse failed = deploy("print('unseen') error('no')", R"({"file": "s.lua"})");
  EXPECT_EQ(failed.output(), "unseen\n");
  EXPECT_EQ(failed.error().message(), "s.lua:1: no");
  EXPECT_FALSE(failed.has_service());
  for (const char* name : {"", "a b", "-a", "a/b"}) {
    EXPECT_EQ(api.TryDeploy(Version(name, Giving(2))).status().code(), Code::kInvalidArgument);
  }
  EXPECT_FALSE(api.TryDeploy(Version("s", Giving(2), R"({"workers": 4000000000})")).ok());

  EXPECT_EQ(Get(api, "s"), 1);
  EXPECT_EQ(Only(api).id(), id);
  EXPECT_EQ(api.Deploy("s", Giving(2)).version(), 2);
  EXPECT_THAT(api.Logs("s"), Not(HasSubstr("unseen")));
}

TEST(Service, ADeployWhoseClientLeavesChangesNothing) {
  const Api api;
  api.Deploy("s", Giving(1));
  RpcCall slow = api.Start("Deploy", Version("s", R"(
    local _ <close> = setmetatable({}, {__close = function() channel.open("fate"):send(1) end})
    channel.open("running"):send(true) task.sleep(60))"));
  api.AwaitSignal("running");
  EXPECT_EQ(api.List().scripts().at(0).state(), "loading");
  EXPECT_EQ(api.Deploy("s", Giving(2)).version(), 2);  // It does not wait for the other.
  slow.Cancel();
  api.AwaitSignal("fate");
  EXPECT_EQ(Get(api, "s"), 2);
  EXPECT_EQ(api.Deploy("s", Giving(3)).version(), 3);
}

TEST(Service, CallsInFlightFinishOnTheirVersion) {
  const Api api;
  const std::string slow = R"(local version = ...
    return {get = function() return version end, slow = function()
      channel.open("running"):send(true) channel.open("go" .. version):recv() return version
    end})";
  api.Deploy("s", slow, R"({"args": [1]})");
  RpcCall first = api.Start("Call", CallOf("s", "slow"));
  api.AwaitSignal("running");
  api.Deploy("s", slow, R"({"args": [2]})");
  EXPECT_EQ(Get(api, "s"), 2);
  const v1::ScriptInfo old = api.List().scripts().at(1);
  EXPECT_EQ(old.state(), "draining");
  EXPECT_EQ(old.version(), 1);

  RpcCall second = api.Start("Call", CallOf("s", "slow"));
  api.AwaitSignal("running");
  EXPECT_EQ(api.Undeploy("s"), absl::OkStatus());
  api.Signal("go1");
  api.Signal("go2");
  EXPECT_TRUE(Is(Must(Await<v1::CallResponse>(std::move(first))), R"({"results": [1]})"));
  EXPECT_TRUE(Is(Must(Await<v1::CallResponse>(std::move(second))), R"({"results": [2]})"));
}

TEST(Service, RacingDeploysAndUndeploysLeaveMemoryAndDiskAgreeing) {
  Api api;
  for (int round = 0; round < 3; ++round) {
    std::vector<std::future<void>> clients;
    for (int client = 0; client < 4; ++client) {
      clients.push_back(std::async(std::launch::async, [&api, client] {
        for (int i = 0; i < 8; ++i) {
          if (client == 0) api.Undeploy("s").IgnoreError();
          api.Deploy("s", Giving(100 * client + i));
        }
      }));
    }
    for (auto& client : clients) client.get();
    EXPECT_TRUE(Eventually([&] { return api.List().scripts_size() == 1; }));
    const double value = Get(api, "s");
    const uint64_t version = Only(api).version();
    api.Kill();
    api.Restart();
    EXPECT_EQ(Get(api, "s"), value);
    EXPECT_EQ(Only(api).version(), version);
  }
}

TEST(Service, OneThatDiesRestartsAndSaysWhy) {
  Api api;
  const std::string source = R"(
    task.spawn(function() channel.open("die"):recv() error("out of\nluck", 0) end)
    print("up") )" + Giving(1);
  const std::string first_id = api.Deploy("s", source).id();
  const auto restarted = [&](uint64_t times) {
    return Eventually([&] {
      const v1::Service service = Only(api);
      return service.restarts() == times && service.state() == "running";
    });
  };
  api.Signal("die");
  ASSERT_TRUE(restarted(1));
  EXPECT_THAT(Only(api).last_error().message(), HasSubstr("out of\nluck"));
  EXPECT_EQ(Only(api).version(), 1);
  EXPECT_NE(Only(api).id(), first_id);
  EXPECT_EQ(Get(api, "s"), 1);

  EXPECT_EQ(Must(api.Cancel(Only(api).id())), "cancelled");
  ASSERT_TRUE(restarted(2));
  EXPECT_EQ(Only(api).last_error().kind(), "cancelled");
  EXPECT_THAT(api.Logs("s"),
              testing::ContainsRegex("up\n.*restarts in 100ms: runtime: .*out of\nluck.*up\n.*"
                                     "restarts in 200ms: cancelled: .*up\n$"));
  EXPECT_THAT(api.process().Err(),
              testing::ContainsRegex("error service s: version 1 died[^\n]*out of\\\\nluck"));
}

TEST(Service, OneThatNoLongerLoadsIsRetriedUntilItDoes) {
  Api api;
  api.Signal("permit");
  api.Deploy("s", "assert(channel.open('permit'):recv(0), 'no permit') " + Giving(1));
  api.Restart();
  EXPECT_TRUE(Eventually([&] { return Only(api).restarts() >= 2; }));
  EXPECT_TRUE(Fails(api.Call("s", "get"), Code::kUnavailable, "no permit"));
  api.Signal("permit");
  EXPECT_TRUE(Eventually([&] { return Only(api).state() == "running"; }));
  EXPECT_EQ(Get(api, "s"), 1);
}

TEST(Service, OneThatANewLimitRefusesDoesNotKeepTheDaemonFromStarting) {
  Api api;
  api.Deploy("s", std::string(200, ' ') + Giving(1));
  api.Restart({.flags = {"--max-source", "100"}});
  EXPECT_TRUE(Eventually([&] { return Only(api).state() == "restarting"; }));
  EXPECT_THAT(Only(api).last_error().message(), HasSubstr("past the limit"));
  EXPECT_TRUE(Eventually([&] { return absl::IsUnavailable(api.Inspect("s").status()); }));
  EXPECT_TRUE(Fails(api.Call("s", "get"), Code::kUnavailable, "past the limit"));
  const v1::Service fixed = api.Deploy("s", Giving(2));
  EXPECT_EQ(fixed.version(), 2);
  EXPECT_FALSE(fixed.has_last_error());
  std::this_thread::sleep_for(300ms);  // The old version's timer must not restart this one.
  EXPECT_EQ(Only(api).id(), fixed.id());
}

TEST(Service, AtTheStartCallsWaitForItToLoad) {
  Api api;
  api.Signal("permit");
  api.Deploy("z", "channel.open('permit'):recv() " + Giving(7));
  api.Deploy("a", "local n = service.call('z', 'get') return {get = function() return n + 1 end}");
  const std::string job = api.Submit(
      "local n = service.call('a', 'get') "
      "channel.open('go'):recv() return n",
      R"({"restart": true})");
  api.Restart();
  RpcCall early = api.Start("Call", CallOf("a", "get"));
  EXPECT_TRUE(Eventually([&] { return Only(api).calls_in_flight() == 2; }));
  EXPECT_EQ(Only(api).state(), "loading");
  api.Signal("permit");
  api.Signal("go");
  EXPECT_TRUE(Is(Must(Await<v1::CallResponse>(std::move(early))), R"({"results": [8]})"));
  EXPECT_EQ(Must(api.Wait(job)).results().at(0).number_value(), 8);
  EXPECT_EQ(Only(api).restarts(), 0);
}

TEST(Service, ItsLogSpansVersionsAndRestartsAndEndsWithIt) {
  Api api;
  const std::string source = "print('loaded', ...) return {say = print}";
  api.Deploy("s", source, R"({"args": [1]})");
  Must(api.Call("s", "say", R"({"args": ["hello"]})"));
  api.Deploy("s", source, R"({"args": [2]})");
  api.Restart();
  Must(api.Call("s", "say", R"({"args": ["again"]})"));
  const auto events = api.Watch("s", R"({"noFollow": true})");
  EXPECT_EQ(TextOf(events),
            "[info] version 1 is deployed\nloaded\t1\nhello\n[info] version 2 is deployed\n"
            "loaded\t2\n[info] starting version 2 with the daemon\nloaded\t2\nagain\n");

  auto request = About<v1::WatchRequest>("s");
  request.set_after(events.back().number());
  RpcCall watch = api.Start("Watch", request);
  Must(api.Call("s", "say", R"({"args": ["live"]})"));
  EXPECT_EQ(Next<v1::WatchResponse>(watch).output().text(), "live\n");
  EXPECT_EQ(api.Undeploy("s"), absl::OkStatus());
  EXPECT_EQ(watch.Finish(), absl::OkStatus());
}

TEST(Service, ListsInPagesUpToItsLimit) {
  const Api api({.flags = {"--max-services", "3"}});
  for (const char* name : {"c", "a", "b"}) api.Deploy(name, Giving(1));
  EXPECT_TRUE(
      Fails(api.TryDeploy(Version("d", Giving(1))), Code::kResourceExhausted, "--max-services"));
  EXPECT_EQ(api.Deploy("a", Giving(1), R"({"workers": 2})").workers(), 2);

  const auto first = api.ListServices(R"({"pageSize": 2})");
  ASSERT_EQ(first.services_size(), 2);
  EXPECT_EQ(first.services(0).name() + first.services(1).name(), "ab");
  const auto second = api.ListServices(R"({"pageToken": ")" + first.next_page_token() + "\"}");
  ASSERT_EQ(second.services_size(), 1);
  EXPECT_EQ(second.services(0).name(), "c");
  EXPECT_EQ(second.next_page_token(), "");
}

}  // namespace
}  // namespace luad::test
