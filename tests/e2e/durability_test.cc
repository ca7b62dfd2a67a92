// What survives kill -9, a shutdown and a full disk.

#include <csignal>
#include <future>
#include <map>
#include <random>
#include <thread>

#include "luad/limits.h"
#include "tests/e2e/api.h"

namespace luad::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

constexpr const char* kRestart = R"({"restart": true})";
// Far less than the database holds at the start, and more than the daemon's log.
constexpr size_t kFullDisk = 8 * kKiB;

class Stopping : public testing::TestWithParam<int> {
 protected:
  void Restart() {
    api_.process().Signal(GetParam());
    api_.process().Wait();
    api_.Restart();
  }

  Api api_;
};

INSTANTIATE_TEST_SUITE_P(BySignal, Stopping, testing::Values(SIGKILL, SIGTERM));

TEST_P(Stopping, FinishedJobsStayAndOthersAreInterrupted) {
  const std::string done = api_.Submit("print('kept') return 1", kRestart);
  const v1::Job before = Must(api_.Wait(done));
  const std::string unfinished = api_.Submit("print('begun') task.sleep(60)");
  EXPECT_TRUE(Eventually([&] { return api_.Logs(unfinished) == "begun\n"; }));
  Restart();

  const v1::Job interrupted = Must(api_.Get(unfinished));
  EXPECT_EQ(interrupted.info().state(), "interrupted");
  EXPECT_EQ(interrupted.error().kind(), "interrupted");
  EXPECT_EQ(api_.Logs(unfinished), "begun\n");
  EXPECT_EQ(Must(api_.Get(done)).DebugString(), before.DebugString());
  EXPECT_EQ(api_.Logs(done), "kept\n");
  EXPECT_TRUE(Is(api_.List(), "{}"));
}

TEST_P(Stopping, AJobWithRestartStartsAgainUnderItsId) {
  const std::string id = api_.Submit(R"(
    print(require("word"), ...) channel.open("running"):send(true) channel.open("go"):recv()
    return script.id, arg[0])",
                                     R"({"restart": true, "name": "j.lua", "args": [7],
    "modules": [{"name": "word", "source": "return 'top'"}]})");
  for (int i = 0; i < 2; ++i) {
    api_.AwaitSignal("running");
    EXPECT_THAT(api_.Logs(id), testing::EndsWith("top\t7\n"));
    Restart();
  }
  api_.Signal("go");
  const v1::Job job = Must(api_.Wait(id));
  EXPECT_EQ(job.runs(), 3);
  EXPECT_EQ(job.results().at(0).string_value(), id);
  EXPECT_EQ(job.results().at(1).string_value(), "j.lua");
  EXPECT_EQ(api_.Logs(id),
            "top\t7\n[warn] the daemon stopped; starting again (run 2)\n"
            "top\t7\n[warn] the daemon stopped; starting again (run 3)\ntop\t7\n");
}

TEST_P(Stopping, ACancelledJobNeverRestarts) {
  const std::string source = R"(
    local _ <close> = setmetatable({}, {__close = function()
      channel.open("closing"):send(true) task.sleep(tonumber(arg[1]))
    end})
    channel.open("running"):send(true) task.sleep(60))";
  const std::string quick = api_.Submit(source, R"({"restart": true, "args": [0]})");
  const std::string slow = api_.Submit(source, R"({"restart": true, "args": [60]})");
  for (int i = 0; i < 2; ++i) api_.AwaitSignal("running");
  const RpcCall cancelling = api_.Start("Cancel", About<v1::CancelRequest>(slow));
  api_.AwaitSignal("closing");
  EXPECT_EQ(Must(api_.Cancel(quick)), "cancelled");
  Restart();
  EXPECT_EQ(Must(api_.Get(quick)).info().state(), "cancelled");
  EXPECT_THAT(Must(api_.Get(slow)).info().state(), testing::AnyOf("cancelled", "interrupted"));
  EXPECT_TRUE(Is(api_.List(), "{}"));
}

TEST(Durability, AShutdownStoresTheLastOutputAndUsage) {
  Api api;
  const std::string id = api.Submit(R"(
    local _ <close> = setmetatable({}, {__close = function() print("bye") end})
    channel.open("running"):send(true) task.sleep(60))");
  api.AwaitSignal("running");
  api.Restart();
  EXPECT_EQ(api.Logs(id), "bye\n");
  EXPECT_GT(Must(api.Get(id)).info().usage().peak_memory(), 0);
}

TEST(Durability, StoredScriptsObeyNewLimits) {
  Api api;
  const std::string spin = "channel.open('go'):recv() while true do end";
  const std::string small = api.Submit(spin, kRestart);
  const std::string large = api.Submit(spin + std::string(200, ' '), kRestart);
  api.Restart({.flags = {"--max-source", "100", "--max-cpu", "50ms"}});
  EXPECT_THAT(Must(api.Get(large)).error().message(), HasSubstr("cannot start again"));
  api.Signal("go");
  EXPECT_THAT(Must(api.Wait(small)).error().message(), HasSubstr("50ms"));
}

TEST(Durability, SourceAndArgumentsAreNotStoredWithoutRestart) {
  Api api;
  Must(api.Wait(api.Submit("return 'visible' -- s0urce", R"({"args": ["argum3nt"]})")));
  api.Stop();
  const std::string file = ReadFile(api.data_dir() / "luad.db");
  EXPECT_NE(file.find("visible"), std::string::npos);
  EXPECT_EQ(file.find("s0urce"), std::string::npos);
  EXPECT_EQ(file.find("argum3nt"), std::string::npos);
}

TEST(Durability, NothingAcknowledgedIsLostInRepeatedKills) {
  Api api;
  api.Deploy("s", "return {get = function() return 1 end}");
  std::mt19937 random(1);
  uint64_t version = 1;
  for (int round = 0; round < 6; ++round) {
    // For each job that was acknowledged: its argument, and whether its end was seen.
    using Jobs = std::map<std::string, std::pair<int, bool>>;
    const auto submit = [&](bool restart) {
      Jobs jobs;
      for (int n = 0;; ++n) {
        auto request = Script("print(...) task.sleep(0.002) return ...");
        request.add_args()->set_number_value(n);
        request.set_restart(restart);
        const absl::StatusOr<std::string> id = api.TrySubmit(request);
        if (!id.ok()) return jobs;
        jobs[*id] = {n, n % 3 == 0 && api.Wait(*id).ok()};
      }
    };
    auto plain = std::async(std::launch::async, submit, false);
    auto restarting = std::async(std::launch::async, submit, true);
    auto deployer = std::async(std::launch::async, [&] {
      for (;; ++version) {
        const auto reply = api.TryDeploy(Version(
            "s", "return {get = function() return " + std::to_string(version + 1) + " end}"));
        if (!reply.ok()) return;
        EXPECT_EQ(reply->service().version(), version + 1);
      }
    });
    std::this_thread::sleep_for(std::chrono::milliseconds(40 + random() % 80));
    api.Kill();
    deployer.get();
    const std::pair<Jobs, bool> kinds[] = {{plain.get(), false}, {restarting.get(), true}};
    api.Restart();

    // A deploy may have been committed and not acknowledged.
    const uint64_t stored = api.ListServices().services().at(0).version();
    EXPECT_THAT(stored, testing::AnyOf(version, version + 1));
    version = stored;
    EXPECT_EQ(Must(api.Call("s", "get")).results().at(0).number_value(), version);
    for (const auto& [jobs, restart] : kinds) {
      for (const auto& [id, known] : jobs) {
        const auto [n, seen_to_end] = known;
        const v1::Job job = Must(api.Wait(id));
        if (!restart && !seen_to_end && job.info().state() == "interrupted") continue;
        EXPECT_EQ(job.results().at(0).number_value(), n);
        EXPECT_THAT(api.Logs(id), testing::EndsWith(std::to_string(n) + "\n"));
        EXPECT_TRUE(!seen_to_end || job.runs() == 1);
      }
    }
  }
}

TEST(Durability, AStartThatFailsRunsNothing) {
  Api api;
  const std::string id = api.Submit("task.sleep(60)", kRestart);
  api.Deploy("s", "return {}");
  const std::string address = api.address();
  api.Stop();
  // Two spellings of one port: each is free when it is checked, and gRPC cannot have both.
  const std::string same = "[::ffff:127.0.0.1]" + address.substr(address.find(':'));
  const ProcessResult failed = RunProgram({LuadPath(), "--data-dir", api.data_dir(), "--plaintext",
                                           "--listen", address, "--listen", same});
  EXPECT_EQ(failed.status, 1);
  EXPECT_THAT(failed.err, HasSubstr("cannot listen on"));
  api.Restart();
  EXPECT_EQ(Must(api.Get(id)).runs(), 2);
  EXPECT_EQ(api.Logs("s"),
            "[info] version 1 is deployed\n[info] starting version 1 with the daemon\n");
}

// Leaves room for small writes only.
constexpr size_t kNearlyFullDisk = 4 * kMiB;
constexpr const char* kLargeResult = "print('ran') return ('x'):rep(15 << 20)";

TEST(FullDisk, ResultsThatWaitAreBoundedAndCanBeCancelled) {
  Api api;
  api.LimitFileSize(kNearlyFullDisk);
  std::vector<std::string> ids;
  for (int i = 0; i < 4; ++i) {
    ids.push_back(api.Submit(kLargeResult));
    api.process().WaitForErr(ids.back() + ", and will keep trying");
  }
  const v1::Job fifth = Must(api.Wait(api.Submit(kLargeResult)));
  EXPECT_EQ(fifth.info().state(), "failed");
  EXPECT_EQ(fifth.error().kind(), "value");
  EXPECT_THAT(fifth.error().message(), testing::ContainsRegex("results .15.* could not be stored"));
  EXPECT_EQ(api.Logs(fifth.info().id()), "ran\n");
  EXPECT_EQ(api.List().scripts_size(), 4);
  EXPECT_TRUE(Fails(api.Inspect(ids[0]), Code::kNotFound, "its end is not stored yet"));

  for (int i = 0; i < 3; ++i) EXPECT_EQ(Must(api.Cancel(ids[i])), "failed");
  api.LimitFileSize(SIZE_MAX);
  EXPECT_EQ(Must(api.Wait(ids[3])).results().at(0).string_value().size(), 15 * kMiB);
}

TEST(FullDisk, AShutdownStoresASmallEndingUnlessTheJobCanStartAgain) {
  Api api;
  api.LimitFileSize(kNearlyFullDisk);
  const std::string plain = api.Submit(kLargeResult);
  const std::string again = api.Submit(kLargeResult, kRestart);
  const std::string failed = api.Submit("error({('x'):rep(15 << 20)})");
  const std::string loud = api.Submit("script.emit(('x'):rep(15 << 20)) return 7");
  for (const auto& id : {plain, again, failed, loud}) {
    EXPECT_TRUE(Eventually([&] { return !api.Inspect(id).ok(); }));
  }
  EXPECT_THAT(api.Stop().err, HasSubstr("count as unfinished: 1"));
  api.Restart();
  EXPECT_THAT(Must(api.Get(plain)).error().message(), HasSubstr("could not be stored"));
  EXPECT_EQ(Must(api.Wait(again)).info().state(), "done");
  EXPECT_EQ(Must(api.Get(failed)).error().kind(), "runtime");
  EXPECT_THAT(Must(api.Get(failed)).error().message(), HasSubstr("the whole error"));
  EXPECT_EQ(Must(api.Get(loud)).results().at(0).number_value(), 7);
  EXPECT_EQ(api.Watch(loud).at(0).dropped().events(), 1);
  EXPECT_THAT(api.Logs(loud), HasSubstr("last events could not be stored"));
}

TEST(FullDisk, ChangesAreRefusedAndWhatRunsIsUntouched) {
  Api api;
  api.Deploy("s", "return {get = function() print('called') return 1 end}");
  EXPECT_EQ(api.Logs("s"), "[info] version 1 is deployed\n");
  api.LimitFileSize(kFullDisk);
  constexpr Code kFull = Code::kResourceExhausted;
  EXPECT_TRUE(Fails(api.TrySubmit(Script("channel.open('ran'):send(1)")), kFull,
                    "the job cannot be stored: the database cannot grow"));
  EXPECT_TRUE(Fails(api.TryDeploy(Version("s", "return {get = print}")), kFull,
                    "the service cannot be stored"));
  EXPECT_TRUE(Fails(api.Undeploy("s"), kFull, "the service cannot be removed"));
  EXPECT_TRUE(Is(Must(api.Call("s", "get")), R"({"results": [1]})"));
  EXPECT_TRUE(Eventually([&] { return api.List(R"({"all": true})").scripts_size() == 1; }));
  EXPECT_FALSE(api.Receive(R"({"channel": "ran", "timeout": "0s"})").ok());
  EXPECT_EQ(api.Logs("s"), "[info] version 1 is deployed\n");

  api.LimitFileSize(SIZE_MAX);
  EXPECT_EQ(api.Deploy("s", "return {get = print}").version(), 2);
  EXPECT_THAT(api.Logs("s"), HasSubstr("called\n"));
}

TEST(FullDisk, JobsRunOnAndTheirEndsAreStoredWhenThereIsRoom) {
  Api api;
  const std::string id = api.Submit(R"(
    print("first") channel.open("running"):send(true) channel.open("go"):recv()
    for i = 1, 500 do print(("x"):rep(60000)) end
    print("last") channel.open("ended"):send(true) return 42)");
  const std::string cancelled = api.Submit("task.sleep(60)", kRestart);
  api.AwaitSignal("running");
  EXPECT_EQ(api.Logs(id), "first\n");
  api.LimitFileSize(kFullDisk);
  api.Signal("go");
  api.AwaitSignal("ended");
  EXPECT_THAT(api.Cancel(cancelled).status().ToString(),
              HasSubstr("cannot be stored yet, so it may run again if the daemon stops first"));
  EXPECT_TRUE(Fails(api.Wait(id, R"({"timeout": "0.7s"})"), Code::kDeadlineExceeded, id));

  api.LimitFileSize(SIZE_MAX);
  EXPECT_EQ(Must(api.Wait(id)).results().at(0).number_value(), 42);
  EXPECT_EQ(Must(api.Wait(cancelled)).info().state(), "cancelled");
  EXPECT_THAT(api.process().Err(), HasSubstr("will keep trying"));
  api.Kill();
  api.Restart();
  const auto events = api.Watch(id);
  EXPECT_EQ(events.at(0).output().text(), "first\n");
  EXPECT_GT(events.at(1).dropped().events(), 400);
  EXPECT_THAT(TextOf(events), testing::EndsWith("x\nlast\n"));
  EXPECT_TRUE(Is(events.back().finished(), R"({"results": [42]})"));
}

}  // namespace
}  // namespace luad::test
