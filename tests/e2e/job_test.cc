// Submit, Get, Wait and Watch.

#include <thread>

#include "luad/limits.h"
#include "tests/e2e/api.h"

namespace luad::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

bool Kept(const Api& api, const std::string& id) {
  const absl::Status status = api.Get(id).status();
  EXPECT_TRUE(status.ok() || absl::IsNotFound(status)) << status;
  return status.ok();
}

TEST(Job, RunsOnWithoutItsClientAndKeepsItsResults) {
  const Api api;
  const std::string id = api.Submit(R"(
    script.progress(1, 4) channel.open("running"):send(true) channel.open("go"):recv()
    return script.id, ...)",
                                    R"({"name": "count.lua", "args": [{"n": 1}]})");
  api.AwaitSignal("running");
  const v1::Job running = Must(api.Get(id));
  EXPECT_EQ(running.info().state(), "running");
  EXPECT_EQ(running.info().kind(), "job");
  EXPECT_EQ(running.info().name(), "count.lua");
  EXPECT_GT(running.info().memory(), 0);
  EXPECT_TRUE(Is(running.info().progress(), R"({"done": 1, "total": 4})"));
  EXPECT_TRUE(Fails(api.Wait(id, R"({"timeout": "0.01s"})"), Code::kDeadlineExceeded, id));
  EXPECT_EQ(api.Start("Wait", About<v1::WaitRequest>(id), 50ms).Finish().code(),
            Code::kDeadlineExceeded);

  RpcCall waiting = api.Start("Wait", About<v1::WaitRequest>(id));
  api.Signal("go");
  const v1::Job ended = Must(Await<v1::Job>(std::move(waiting)));
  EXPECT_EQ(ended.info().state(), "done");
  EXPECT_EQ(ended.runs(), 1);
  EXPECT_EQ(ended.results().at(0).string_value(), id);
  EXPECT_TRUE(Is(ended.results().at(1), R"({"n": 1})"));
  EXPECT_GT(ended.info().usage().peak_memory(), 0);
  EXPECT_EQ(Must(api.Get(id)).DebugString(), ended.DebugString());
  EXPECT_EQ(Must(api.Wait(id, R"({"timeout": "0s"})")).DebugString(), ended.DebugString());
}

TEST(Job, KeepsItsErrorExactly) {
  const Api api;
  const std::string id = api.Submit("error({code = 7})");
  const v1::Job job = Must(api.Wait(id));
  EXPECT_EQ(job.info().state(), "failed");
  EXPECT_TRUE(Is(job.error().value(), R"({"code": 7})"));
  EXPECT_THAT(job.error().traceback(), HasSubstr("script:1"));
  EXPECT_EQ(Must(api.Get(id)).DebugString(), job.DebugString());

  const std::string bytes = api.Submit(R"(error("a\0\xff", 0))");
  Must(api.Wait(bytes));
  EXPECT_EQ(Must(api.Get(bytes)).error().message_bytes(), std::string("a\0\xff", 3));
  EXPECT_EQ(Must(api.Wait(api.Submit("?"))).error().kind(), "syntax");
}

TEST(Job, WhatThePlainFormCannotHoldFailsThatReplyOnly) {
  const Api api;
  const std::string id = api.Submit("script.emit('\\xff') return '\\xfe'");
  const v1::Job plain = Must(api.Wait(id));
  EXPECT_EQ(plain.error().kind(), "value");
  EXPECT_EQ(plain.info().state(), "done");
  EXPECT_THAT(Must(api.Get(id, R"({"packed": true})")).packed_results(), testing::EndsWith("\xfe"));
  const auto events = api.Watch(id);
  ASSERT_EQ(events.size(), 2);
  EXPECT_FALSE(events[0].emitted().has_value());
  EXPECT_THAT(events[0].emitted().packed_value(), testing::EndsWith("\xff"));
  EXPECT_EQ(events[1].finished().error().kind(), "value");
}

TEST(Job, BadRequestsAreRefusedAndLeaveNothing) {
  const Api api({.flags = {"--max-scripts", "1"}});
  EXPECT_TRUE(Fails(api.Get("nobody"), Code::kNotFound, "'nobody'"));
  EXPECT_TRUE(Fails(api.Wait("nobody"), Code::kNotFound, "'nobody'"));
  EXPECT_TRUE(Fails(api.Start("Watch", About<v1::WatchRequest>("nobody")).Finish(), Code::kNotFound,
                    "'nobody'"));
  for (const char* method : {"Eval", "Run", "Check"}) {
    EXPECT_TRUE(Fails(api.Start(method, Script("", R"({"restart": true})")).Finish(),
                      Code::kInvalidArgument, "Submit"));
  }
  EXPECT_EQ(api.TrySubmit(Script("", R"({"packedArgs": "wQ=="})")).status().code(),
            Code::kInvalidArgument);
  const RpcCall other = api.StartWatched("Run", "task.sleep(60)");
  EXPECT_TRUE(Fails(api.TrySubmit(Script("")), Code::kResourceExhausted, "1 scripts"));
  EXPECT_EQ(api.List(R"({"all": true})").scripts_size(), 1);
}

TEST(Job, WatchNumbersItsEventsAndResumes) {
  const Api api;
  const std::string id =
      api.Submit("print('a') log.warn('b') script.emit({c = 1}) script.progress(2, 2) return 5");
  Must(api.Wait(id));
  const auto events = api.Watch(id);
  ASSERT_EQ(events.size(), 5);
  EXPECT_TRUE(Is(events[0], R"({"number": 1, "output": {"text": "a\n"}})"));
  EXPECT_TRUE(Is(events[1], R"({"number": 2, "log": {"level": "warn", "text": "b"}})"));
  EXPECT_TRUE(Is(events[2], R"({"number": 3, "emitted": {"value": {"c": 1}}})"));
  EXPECT_TRUE(Is(events[3], R"({"number": 3, "progress": {"done": 2, "total": 2}})"));
  EXPECT_TRUE(Is(events[4], R"({"number": 3, "finished": {"results": [5]}})"));
  for (const auto& event : events) EXPECT_NEAR(event.time().seconds(), std::time(nullptr), 120);

  EXPECT_EQ(api.Watch(id, R"({"after": 2})").at(0).number(), 3);
  EXPECT_EQ(api.Watch(id, R"({"after": "18446744073709551615"})").size(), 2);
  const auto progress = api.Watch(id, R"({"progressOnly": true})");
  ASSERT_EQ(progress.size(), 2);
  EXPECT_TRUE(progress[0].has_progress());
  EXPECT_EQ(api.Watch(id, R"({"packed": true})").at(0).output().text_bytes(), "a\n");
}

TEST(Job, WatchIsLive) {
  const Api api;
  const std::string id = api.Submit(R"(local go = channel.open("go")
    print("one") channel.open("running"):send(true) go:recv()
    script.progress(1) go:recv() print("two"))");
  api.AwaitSignal("running");
  EXPECT_EQ(api.Logs(id), "one\n");
  RpcCall watch = api.Start("Watch", About<v1::WatchRequest>(id));
  EXPECT_EQ(Next<v1::WatchResponse>(watch).output().text(), "one\n");
  api.Signal("go");
  EXPECT_TRUE(Is(Next<v1::WatchResponse>(watch), R"({"number": 1, "progress": {"done": 1}})"));
  api.Signal("go");
  const auto rest = Events<v1::WatchResponse>(std::move(watch));
  ASSERT_EQ(rest.size(), 2);
  EXPECT_EQ(rest[0].output().text(), "two\n");
  EXPECT_TRUE(rest[1].has_finished());
}

TEST(Job, OutputIsJoinedIntoFewEvents) {
  const Api api;
  const auto events = api.Watch(api.Submit("for i = 1, 200000 do print(i) end"));
  std::string expected;
  for (int i = 1; i <= 200'000; ++i) expected += std::to_string(i) + "\n";
  EXPECT_TRUE(TextOf(events) == expected);
  EXPECT_LT(events.size(), 1000);
}

TEST(Job, AFloodKeepsItsEndAndAStalledWatcherDoesNotSlowIt) {
  const Api api;
  const std::string id = api.Submit(R"(
    channel.open("go"):recv()
    for i = 1, 1000 do io.write(("x"):rep(59999), "\n") end print("end"))");
  RpcCall stalled = api.Start("Watch", About<v1::WatchRequest>(id));
  api.Signal("go");
  EXPECT_EQ(Must(api.Wait(id)).info().state(), "done");

  const auto events = api.Watch(id);
  EXPECT_EQ(events.at(0).dropped().events(), events.at(1).number() - 1);
  const std::string text = TextOf(events);
  EXPECT_NEAR(text.size(), 4 * kMiB, 64 * kKiB);
  EXPECT_THAT(text, testing::EndsWith("x\nend\n"));
  EXPECT_LT(std::filesystem::file_size(api.data_dir() / "luad.db"), 16 * kMiB);

  uint64_t accounted = 0;
  for (const auto& event : Events<v1::WatchResponse>(std::move(stalled))) {
    accounted += event.has_output() ? 1 : event.dropped().events();
  }
  EXPECT_EQ(accounted, events.back().number());
}

TEST(Job, OnlyTheLastFewToEndAreKept) {
  const Api api({.flags = {"--keep-jobs", "2"}});
  const std::string slow = api.Submit("channel.open('go'):recv()");
  std::vector<std::string> ids;
  for (int i = 0; i < 3; ++i) Must(api.Wait(ids.emplace_back(api.Submit("print(1)"))));
  EXPECT_FALSE(Kept(api, ids[0]));
  EXPECT_TRUE(Kept(api, ids[1]));
  api.Signal("go");
  Must(api.Wait(slow));
  EXPECT_FALSE(Kept(api, ids[1]));
  EXPECT_TRUE(Kept(api, ids[2]));
  EXPECT_EQ(api.Start("Watch", About<v1::WatchRequest>(ids[1])).Finish().code(), Code::kNotFound);
}

TEST(Job, TheOldestGoWhenTogetherTheyAreTooLarge) {
  Api api({.flags = {"--keep-jobs-size", "1MiB"}});
  const auto run = [&](const std::string& source) {
    return Must(api.Wait(api.Submit(source))).info().id();
  };
  const auto only_left = [&](int count) {
    return Eventually([&] { return api.List(R"({"all": true})").scripts_size() == count; });
  };
  // More than one commit removes.
  for (int i = 0; i < 70; ++i) api.Submit("");
  EXPECT_TRUE(Eventually([&] { return api.List().scripts().empty(); }));
  const std::string returned = run("return ('x'):rep(400000)");
  const std::string printed = run("print(('x'):rep(400000))");
  EXPECT_TRUE(only_left(72));
  const std::string raised = run("error({('x'):rep(400000)})");
  EXPECT_TRUE(only_left(2));
  EXPECT_FALSE(Kept(api, returned));
  EXPECT_TRUE(Kept(api, printed));

  api.Restart({.flags = {"--keep-jobs-size", "1KiB"}});
  EXPECT_TRUE(only_left(1));
  EXPECT_TRUE(Kept(api, raised));
}

TEST(Job, RunsInAVmOfItsOwn) {
  const Api api;
  // The scripts of one VM share the functions of the runtime's own Lua.
  const std::string source = "return tostring(task.every)";
  EXPECT_NE(Must(api.Wait(api.Submit(source))).results().at(0).string_value(),
            api.Eval(source).results().at(0).string_value());
}

TEST(Job, LargePlainValuesKeepTheirPlaceInEveryReply) {
  constexpr int kCount = 100'000;
  const Api api;
  const std::string table = "local t = {} for i = 1, 100000 do t[i] = i end ";
  const auto size = [](const auto& reply) {
    return reply.results().at(0).list_value().values_size();
  };
  const std::string id = api.Submit(table + "script.emit(t) print('after') return t");
  EXPECT_EQ(size(Must(api.Wait(id))), kCount);
  EXPECT_EQ(size(Must(api.Get(id))), kCount);
  const auto events = api.Watch(id);
  ASSERT_EQ(events.size(), 3);
  EXPECT_EQ(events[0].emitted().value().list_value().values_size(), kCount);
  EXPECT_EQ(events[1].output().text(), "after\n");
  EXPECT_EQ(size(events[2].finished()), kCount);
  EXPECT_EQ(size(api.Eval(table + "return t")), kCount);
  EXPECT_EQ(size(api.Run(table + "return t").back().finished()), kCount);
  api.Deploy("s", table + "return {get = function() return t end}");
  EXPECT_EQ(size(Must(api.Call("s", "get"))), kCount);

  RpcCall repl = api.Open("Repl");
  v1::ReplRequest line;
  for (const std::string& text : {table + "return t", std::string("1")}) {
    line.set_line(text);
    repl.Write(line.SerializeAsString());
  }
  repl.EndWrites();
  const auto answers = Events<v1::ReplResponse>(std::move(repl));
  EXPECT_EQ(size(answers.at(1).answer()), kCount);
  EXPECT_TRUE(Is(answers.at(2).answer(), R"({"results": [1]})"));

  // Clients that leave meanwhile must not keep the daemon from stopping.
  for (int i = 0; i < 20; ++i) {
    RpcCall left = api.Start(i % 2 == 0 ? "Get" : "Watch", About<v1::GetRequest>(id));
    std::this_thread::sleep_for(2ms);
    left.Cancel();
  }
}

TEST(Job, OldOnesAreRemovedAlsoAcrossARestart) {
  Api api;
  std::string id;
  for (int i = 0; i < 40; ++i) id = api.Submit("");
  Must(api.Wait(id));
  api.Restart({.flags = {"--keep-jobs-for", "300ms"}});
  const std::string running = api.Submit("task.sleep(60)");
  const auto only_running_is_left = [&] {
    return api.List(R"({"all": true})").scripts_size() == 1;
  };
  EXPECT_TRUE(Eventually(only_running_is_left));
  api.Submit("");
  EXPECT_TRUE(Eventually(only_running_is_left));
  EXPECT_TRUE(Kept(api, running));
}

TEST(Job, AShutdownEndsWaitsAndWatches) {
  Api api;
  // Without `restart`, they might get the job's end first.
  const std::string id = api.Submit("print('up') task.sleep(60)", R"({"restart": true})");
  RpcCall wait = api.Start("Wait", About<v1::WaitRequest>(id));
  RpcCall watch = api.Start("Watch", About<v1::WatchRequest>(id));
  Next<v1::WatchResponse>(watch);
  EXPECT_THAT(api.Stop().err, testing::Not(HasSubstr("grace period")));
  EXPECT_TRUE(Fails(wait.Finish(), Code::kUnavailable, "shutting down"));
  EXPECT_TRUE(Fails(watch.Finish(), Code::kUnavailable, "shutting down"));
}

}  // namespace
}  // namespace luad::test
