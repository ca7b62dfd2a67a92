// The limits on open calls and on what they hold.

#include <gmock/gmock.h>

#include <deque>
#include <future>
#include <list>

#include "grpc/health/v1/health.pb.h"
#include "grpc/reflection/v1/reflection.pb.h"
#include "luad/limits.h"
#include "tests/e2e/api.h"
#include "tests/support/footprint.h"

namespace luad::test {
namespace {

using testing::HasSubstr;

constexpr const char* kNoRoom = "(--rpc-memory) is reached; a namespace may take 90%";

// Returns once the daemon has taken the call.
RpcCall HoldPlace(const Api& api) {
  RpcCall call = api.Start("Run", Script("task.sleep(1000)"));
  Next<v1::RunResponse>(call);
  return call;
}

v1::ScriptRequest Returning(size_t bytes) {
  return Script("return string.rep('x', " + std::to_string(bytes) + ")", R"({"packed": true})");
}

v1::SendRequest TextFor(const std::string& channel, size_t bytes) {
  v1::SendRequest request;
  request.set_channel(channel);
  request.mutable_value()->set_string_value(std::string(bytes, 'x'));
  return request;
}

TEST(Overload, OpenRpcsAreSharedBetweenNamespaces) {
  Api api({.flags = {"--max-rpcs", "8", "--namespace-share", "50%"}});
  const std::string refusal =
      "the limit of 8 open RPCs (--max-rpcs) is reached; a namespace may take 50%";
  std::list<RpcCall> held;
  for (const auto& [name_space, places] : {std::pair("a", 4), {"b", 2}, {"c", 1}}) {
    api.AsOwner(name_space);
    for (int i = 0; i < places; ++i) held.push_back(HoldPlace(api));
    EXPECT_TRUE(Fails(api.TryEval(Script("")), Code::kResourceExhausted, refusal)) << name_space;
  }
  held.clear();
  EXPECT_TRUE(Eventually([&] { return api.AsOwner("a").TryEval(Script("")).ok(); }));
}

TEST(Overload, WaitingSendsAreBoundedAndCanBeDrained) {
  Api api({.flags = {"--rpc-memory", "8MiB"}});
  ASSERT_FALSE(api.Eval("for i = 1, 1024 do channel.open('c'):send(i) end").has_error());
  std::list<std::future<absl::Status>> sends;
  for (int i = 0; i < 8; ++i) {
    sends.push_back(std::async(std::launch::async, [&] { return api.Send(TextFor("c", kMiB)); }));
  }
  // Requests may take three quarters of 90%, which is five of these.
  ASSERT_TRUE(Eventually([&] {
    std::erase_if(sends, [](std::future<absl::Status>& send) {
      if (send.wait_for(std::chrono::seconds(0)) != std::future_status::ready) return false;
      EXPECT_TRUE(Fails(send.get(), Code::kResourceExhausted, kNoRoom));
      return true;
    });
    return sends.size() <= 5;
  }));
  EXPECT_EQ(api.AsOwner("other").Send(TextFor("c", kMiB / 2)), absl::OkStatus());

  ASSERT_FALSE(api.AsOwner().Eval("for i = 1, 1024 do channel.open('c'):recv() end").has_error());
  size_t queued = 0;
  for (std::future<absl::Status>& send : sends) queued += send.get().ok() ? 1 : 0;
  EXPECT_GT(queued, 0);
  EXPECT_EQ(api.Eval("return #channel.open('c')").results(0).number_value(), queued);
  EXPECT_EQ(Must(api.Receive(R"({"channel": "c"})")).value().string_value().size(), kMiB);
  EXPECT_TRUE(Eventually([&] { return api.Send(TextFor("c", 5 * kMiB)).ok(); }));
}

TEST(Overload, SmallCallsLeaveOthersTheirRoom) {
  Api api({.flags = {"--rpc-memory", "1MiB"}});
  api.OnOneConnection();
  ASSERT_FALSE(api.Eval("for i = 1, 1024 do channel.open('c'):send(i) end").has_error());
  std::deque<RpcCall> sends;
  for (int i = 0; i < 100; ++i) sends.push_back(api.Start("Send", TextFor("c", 15 * kKiB)));
  EXPECT_EQ(api.Eval("return #channel.open('c')").results(0).number_value(), 1024);
  EXPECT_EQ(api.AsOwner("other").Send(TextFor("c", 256 * kKiB)), absl::OkStatus());
}

TEST(Overload, ARequestCountsAsWhatItTakesOnceParsed) {
  const Api api({.flags = {"--rpc-memory", "8MiB"}});
  v1::ScriptRequest script;
  v1::CallStreamRequest batch;
  v1::SendRequest send;
  for (int i = 0; i < 200'000; ++i) {
    script.add_modules();
    batch.add_calls();
    send.add_packed_values("\x01");
  }
  send.set_channel("c");
  EXPECT_TRUE(Fails(api.TryEval(script), Code::kResourceExhausted, kNoRoom));
  EXPECT_TRUE(Fails(api.Start("CallStream", batch).Finish(), Code::kResourceExhausted, kNoRoom));
  EXPECT_TRUE(Fails(api.Send(send), Code::kResourceExhausted, kNoRoom));
  EXPECT_EQ(api.Eval("return #channel.open('c')").results(0).number_value(), 0);
}

TEST(Overload, SmallBatchesThatWaitToStartCountAsParsedToo) {
  Api api({.flags = {"--rpc-memory", "8MiB"}});
  api.Deploy("s", "return {hold = function() task.sleep(1000) end}");
  v1::CallStreamRequest batch;
  for (int i = 0; i < 1000; ++i) *batch.add_calls() = CallOf("s", "hold");
  ASSERT_LT(batch.ByteSizeLong(), 16 * kKiB);
  // On the wire, these are a tenth of the limit.
  std::deque<RpcCall> streams;
  for (int i = 0; i < 70; ++i) streams.push_back(api.Start("CallStream", batch));
  EXPECT_TRUE(Eventually([&] {
    return Fails(api.TryEval(Script("--" + std::string(kMiB, 'x'))), Code::kResourceExhausted,
                 kNoRoom);
  }));
}

TEST(Overload, OpenReflectionStreamsKeepNobodyOut) {
  using grpc::reflection::v1::ServerReflectionResponse;
  const Api api;
  const CallOptions options = {.connection = std::make_shared<SharedConnection>()};
  grpc::reflection::v1::ServerReflectionRequest request;
  std::deque<RpcCall> streams;
  for (int i = 0; i < 200; ++i) {
    RpcCall& stream =
        streams.emplace_back(api.address(),
                             std::string("grpc.reflection.") + (i % 2 == 0 ? "v1" : "v1alpha") +
                                 ".ServerReflection/ServerReflectionInfo",
                             options);
    request.set_file_containing_symbol("luad.v1.Luad.Eval");
    stream.Write(request.SerializeAsString());
    ASSERT_GT(Next<ServerReflectionResponse>(stream)
                  .file_descriptor_response()
                  .file_descriptor_proto_size(),
              1);
    request.set_file_containing_symbol("missing");
    stream.Write(request.SerializeAsString());
    ASSERT_EQ(Next<ServerReflectionResponse>(stream).error_response().error_code(),
              static_cast<int>(Code::kNotFound));
  }
  EXPECT_EQ(api.Open("Missing").Finish().code(), Code::kUnimplemented);
  request.set_file_containing_symbol(std::string(200 * kKiB, '.'));
  streams.front().Write(request.SerializeAsString());
  EXPECT_TRUE(Fails(streams.front().Finish(), Code::kInvalidArgument, "1 KiB at most"));
  streams.back().EndWrites();
  EXPECT_EQ(streams.back().Finish(), absl::OkStatus());
}

TEST(Overload, UnreadRepliesAreBounded) {
  const Api api({.flags = {"--rpc-memory", "32MiB"}});
  std::list<RpcCall> unread;
  absl::Status refusal;
  ASSERT_TRUE(Eventually([&] {
    unread.push_back(api.Start("Eval", Returning(12 * kMiB)));
    refusal = api.TryEval(Returning(12 * kMiB)).status();
    return !refusal.ok();
  }));
  EXPECT_TRUE(Fails(refusal, Code::kResourceExhausted, kNoRoom));
  EXPECT_EQ(api.Eval("return 7").results(0).number_value(), 7);
  unread.clear();
  EXPECT_TRUE(Eventually([&] { return api.TryEval(Returning(12 * kMiB)).ok(); }));
}

TEST(Overload, AValueWhoseReplyIsRefusedStaysInItsChannel) {
  const Api api({.flags = {"--rpc-memory", "1MiB"}});
  ASSERT_FALSE(api.Eval("channel.open('c'):send(('x'):rep(2 << 20))").has_error());
  EXPECT_TRUE(Fails(api.Receive(R"({"channel": "c"})"), Code::kResourceExhausted, kNoRoom));
  EXPECT_EQ(api.Eval("return #channel.open('c'):recv()").results(0).number_value(), 2 * kMiB);
}

TEST(Overload, AStreamThatHoldsTooMuchIsCutOff) {
  const Api api({.flags = {"--rpc-memory", "2MiB"}});
  const std::string large = "string.rep('x', 3 << 20)";
  api.Deploy("s", "return {large = function() return " + large + " end}");
  const std::string job = api.Submit("script.emit(" + large + ") task.sleep(1000)");
  v1::CallStreamRequest calls;
  *calls.add_calls() = CallOf("s", "large");
  v1::ReplRequest line;
  line.set_line(large);

  std::list<RpcCall> streams;
  streams.push_back(api.StartWatched("Run", "script.emit(" + large + ") task.sleep(1000)"));
  streams.push_back(api.Start("Watch", About<v1::WatchRequest>(job)));
  streams.emplace_back(api.Open("CallStream")).Write(calls.SerializeAsString());
  streams.emplace_back(api.Open("Repl")).Write(line.SerializeAsString());
  for (RpcCall& stream : streams) {
    EXPECT_TRUE(Fails(stream.Finish(), Code::kResourceExhausted, kNoRoom));
  }
  api.AwaitSignal("fate");
  EXPECT_TRUE(Eventually([&] { return api.List().scripts_size() == 2; }));
  EXPECT_TRUE(Eventually([&] { return api.TryEval(Returning(3 * kMiB / 2)).ok(); }));
}

TEST(Overload, KeptOutputAndLoadingDeploysCount) {
  const Api api({.flags = {"--rpc-memory", "512KiB"}});
  EXPECT_TRUE(Fails(api.TryEval(Script("print(('x'):rep(1 << 20)) task.sleep(1000)")),
                    Code::kResourceExhausted, kNoRoom));
  EXPECT_TRUE(
      Fails(api.TryDeploy(Version("s", "task.sleep(1000)")), Code::kResourceExhausted, kNoRoom));
  EXPECT_TRUE(Eventually([&] { return api.List().scripts().empty(); }));
}

TEST(Overload, ACallWithoutATokenIsRefusedBeforeItsRequestIsRead) {
  Api api;
  for (const char* method : {"Eval", "Run", "Call", "Send", "CallStream"}) {
    EXPECT_EQ(api.As("").Open(method).Finish().code(), Code::kUnauthenticated) << method;
  }
  RpcCall empty = api.AsOwner().Open("Eval");
  empty.EndWrites();
  EXPECT_TRUE(Fails(empty.Finish(), Code::kInvalidArgument, "the call has no request"));
}

TEST(Overload, HealthWatchesCannotMakeACheckFail) {
  using grpc::health::v1::HealthCheckResponse;
  const Api api;
  const CallOptions options = {.connection = std::make_shared<SharedConnection>()};
  const auto start = [&](const std::string& method) {
    RpcCall call(api.address(), "grpc.health.v1.Health/" + method, options);
    call.Write("");
    return call;
  };
  std::deque<RpcCall> watches;
  for (int i = 0; i < 1024; ++i) Next<HealthCheckResponse>(watches.emplace_back(start("Watch")));
  EXPECT_EQ(Must(Await<HealthCheckResponse>(start("Check"))).status(),
            HealthCheckResponse::SERVING);
  EXPECT_TRUE(
      Fails(watches.front().Finish(), Code::kResourceExhausted, "1024 open RPCs without a token"));
}

TEST(Overload, LargeRequestsOfEveryKindAreAnsweredRightly) {
  const Api api;
  constexpr int kCount = 50'000;
  google::protobuf::Value numbers;
  for (int i = 1; i <= kCount; ++i) numbers.mutable_list_value()->add_values()->set_number_value(i);
  api.Deploy("s", "return {last = function(list) return list[#list] end}");

  v1::ScriptRequest script = Script("script.emit(...) return #...");
  *script.add_args() = numbers;
  EXPECT_EQ(Must(api.TryEval(script)).emitted(0).value().list_value().values_size(), kCount);
  const auto events = Events(api.Start("Run", script));
  ASSERT_EQ(events.size(), 3);
  EXPECT_EQ(events[1].emitted().value().list_value().values_size(), kCount);
  EXPECT_EQ(events[2].finished().results(0).number_value(), kCount);
  EXPECT_EQ(Must(api.Wait(Must(api.TrySubmit(script)))).results(0).number_value(), kCount);

  // More calls than a new stream's window.
  v1::CallStreamRequest batch;
  for (int i = 0; i < 20; ++i) {
    v1::CallRequest& call = *batch.add_calls() = CallOf("s", "last");
    *call.add_args() = numbers;
  }
  EXPECT_EQ(
      Must(Await<v1::CallResponse>(api.Start("Call", batch.calls(0)))).results(0).number_value(),
      kCount);
  int answers = 0;
  for (const auto& reply : Events<v1::CallStreamResponse>(api.Start("CallStream", batch))) {
    for (const v1::CallResponse& answer : reply.answers()) {
      answers += answer.results(0).number_value() == kCount ? 1 : 0;
    }
  }
  EXPECT_EQ(answers, 20);
}

TEST(Overload, HoldsTenThousandWaitingScripts) {
  constexpr int kScripts = 10'000;
  Api api;
  api.OnOneConnection();
  std::deque<RpcCall> calls;
  v1::ScriptRequest request = Script("local _, why = channel.open('go'):recv() return ... * 2, why",
                                     R"({"args": [0], "limits": {"timeout": "600s"}})");
  for (int i = 0; i < kScripts; ++i) {
    request.mutable_args(0)->set_number_value(i);
    calls.push_back(api.Start("Eval", request, std::chrono::minutes(10)));
  }
  ASSERT_TRUE(Eventually([&] {
    int listed = 0;
    std::string token;
    do {
      const auto page = api.List(R"({"pageSize": 1000, "pageToken": ")" + token + "\"}");
      listed += page.scripts_size();
      token = page.next_page_token();
    } while (!token.empty());
    return listed == kScripts;
  }));
  EXPECT_EQ(api.Eval("return 7").results(0).number_value(), 7);

  ASSERT_EQ(api.Send(R"({"channel": "go", "close": true})"), absl::OkStatus());
  for (int i = 0; i < kScripts; ++i) {
    const auto reply = Must(Await<v1::EvalResponse>(std::move(calls[i])));
    ASSERT_EQ(reply.results_size(), 2) << reply.error().message();
    ASSERT_EQ(reply.results(0).number_value(), 2 * i);
    ASSERT_EQ(reply.results(1).string_value(), "closed");
  }
}

TEST(Overload, InspectsPastTheirLimitAreRefusedAndTheRestAnswered) {
  Api api;
  api.OnOneConnection();
  api.Deploy("s", "for i = 1, 3000 do task.spawn(task.sleep, 1000) end return {}");
  std::deque<RpcCall> calls;
  for (int i = 0; i < 200; ++i) {
    calls.push_back(api.Start("Inspect", About<v1::InspectRequest>("s")));
  }
  for (RpcCall& call : calls) {
    const auto reply = Await<v1::InspectResponse>(std::move(call));
    if (!reply.ok()) {
      EXPECT_TRUE(Fails(reply, Code::kResourceExhausted, "64 Inspects at once"));
      continue;
    }
    uint64_t tasks = reply->omitted_tasks();
    for (const auto& group : reply->groups()) tasks += group.count();
    EXPECT_EQ(tasks, 3001);  // With the main one.
  }
  EXPECT_EQ(api.Inspect("s").status(), absl::OkStatus());
}

TEST(Overload, TheRecordOfTokensHasNoAllowanceInTheLog) {
  constexpr int kTokens = 700;  // Their lines pass the allowance of 64 KiB.
  Api api;
  api.OnOneConnection();
  std::deque<RpcCall> calls;
  for (int i = 0; i < kTokens; ++i) {
    calls.push_back(
        api.Start("CreateToken", FromJson<v1::CreateTokenRequest>(R"({"role": "run"})")));
  }
  std::vector<std::string> ids;
  for (RpcCall& call : calls) {
    ids.push_back(Must(Await<v1::CreateTokenResponse>(std::move(call))).token().id());
  }
  const std::string log = api.Stop().err;
  for (const std::string& id : ids) ASSERT_THAT(log, HasSubstr("token " + id));
}

#ifdef LUAD_USES_MIMALLOC
TEST(Overload, IdleStreamsHoldNothingOfTheirMessages) {
  Api api;
  api.OnOneConnection();
  api.Deploy("s", "return {echo = function(...) return ... end}");
  const auto resident = [&] { return Footprint::Of(api.process().pid()).resident_bytes; };
  const size_t before = resident();
  v1::CallStreamRequest batch;
  (*batch.add_calls() = CallOf("s", "echo"))
      .add_args()
      ->set_string_value(std::string(900 * kKiB, 'x'));
  std::deque<RpcCall> streams;
  for (int i = 0; i < 100; ++i) {
    streams.emplace_back(api.Open("CallStream")).Write(batch.SerializeAsString());
    ASSERT_EQ(Next<v1::CallStreamResponse>(streams.back()).answers_size(), 1);
  }
  EXPECT_TRUE(Eventually([&] { return resident() < before + 32 * kMiB; }))
      << before << " bytes at first, and now " << resident();
}

TEST(Overload, MemoryReturnsToTheSystem) {
  Api api;
  const auto resident = [&] { return Footprint::Of(api.process().pid()).resident_bytes; };
  const size_t before = resident();
  // These take memory on the runtime's threads, the network thread and the side threads.
  EXPECT_EQ(api.Eval("local t = {} for i = 1, 1e9 do t[i] = {i} end").error().kind(), "memory");
  ASSERT_EQ(api.Send(TextFor("c", 15 * kMiB)), absl::OkStatus());
  EXPECT_EQ(api.Eval("return channel.open('c'):recv()").results(0).string_value().size(),
            15 * kMiB);
  EXPECT_TRUE(Eventually([&] { return resident() < before + 24 * kMiB; }))
      << before << " bytes at first, and now " << resident();

  // These take it on the database's threads too, where SQLite keeps 20 MiB of pages.
  for (int i = 0; i < 5; ++i) {
    const std::string job = api.Submit("return ('x'):rep(15 << 20)");
    EXPECT_EQ(Must(api.Wait(job)).results(0).string_value().size(), 15 * kMiB);
    EXPECT_EQ(Must(api.Get(job)).results(0).string_value().size(), 15 * kMiB);
  }
  EXPECT_TRUE(Eventually([&] { return resident() < before + (24 + 20) * kMiB; }))
      << before << " bytes at first, and now " << resident();
}
#endif

}  // namespace
}  // namespace luad::test
