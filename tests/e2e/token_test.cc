// Making, listing and revoking tokens, and their ceilings and expiry.

#include <filesystem>
#include <functional>
#include <map>
#include <random>
#include <set>

#include "server/access/gate.h"
#include "tests/e2e/api.h"

namespace luad::test {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr Code kDenied = Code::kPermissionDenied;
constexpr Code kInvalid = Code::kInvalidArgument;
constexpr Code kUnknown = Code::kUnauthenticated;
constexpr const char* kSpin = "while true do end";

absl::Status Works(Api& api, const v1::CreateTokenResponse& token) {
  return api.As(token.secret()).Send(R"({"channel": "c", "value": 1})");
}

TEST(Token, IsShownOnceStoredHashedAndOutlivesACrash) {
  Api api({.flags = {"--log-level", "debug"}});
  const v1::CreateTokenResponse made = api.AsOwner("a").CreateToken("run", R"({
      "label": "Zoë's 'CI'; --", "lifetime": "3600s",
      "ceilings": {"cpu": "1.500s", "memory": 1048576, "timeout": "9s"}})");
  const v1::Token& token = made.token();
  EXPECT_THAT(made.secret(), testing::MatchesRegex("luad_" + token.id() + "_[0-9a-f]{64}"));
  EXPECT_EQ(token.label(), "Zoë's 'CI'; --");
  EXPECT_EQ(token.namespace_(), "a");
  EXPECT_EQ(token.role(), "run");
  EXPECT_TRUE(Is(token.ceilings(), R"({"cpu": "1.500s", "memory": 1048576, "timeout": "9s"})"));
  EXPECT_EQ(token.expires().seconds() - token.created().seconds(), 3600);
  const v1::Token bare = api.AsOwner("b").CreateToken("call").token();
  EXPECT_FALSE(bare.has_ceilings() || bare.has_expires());

  const std::string key = made.secret().substr(made.secret().size() - 32);
  EXPECT_THAT(api.RevokeToken(made.secret()).ToString(),
              testing::AllOf(HasSubstr("is not the secret"), Not(HasSubstr(key))));
  EXPECT_THAT(api.AsOwner(made.secret()).ListTokens().status().ToString(), Not(HasSubstr(key)));
  api.Kill();
  EXPECT_THAT(api.process().Err(), HasSubstr(token.id() + " (run in the namespace a): created by"));
  EXPECT_THAT(api.process().Err(), Not(HasSubstr(key)));
  for (const auto& file : std::filesystem::directory_iterator(api.data_dir())) {
    EXPECT_EQ(ReadFile(file).find(key), std::string::npos) << file;
  }

  api.Restart();
  EXPECT_EQ(Works(api, made), absl::OkStatus());
  for (const v1::Token& before : {token, bare}) {
    const auto listed = Must(api.AsOwner(before.namespace_()).ListTokens());
    EXPECT_EQ(listed.tokens().at(0).DebugString(), before.DebugString());
  }
}

TEST(Token, NoNearMissOfASecretPasses) {
  server::Token token = {.name_space = "a", .role = server::Role::kRun};
  const std::string secret = Must(server::MakeSecret(token));
  server::Gate gate("own");
  gate.Add(std::make_shared<server::Token>(token));
  const auto admits = [&](const std::string& text) {
    return gate.Admit({.authorization = "Bearer " + text}, server::Role::kCall).ok();
  };
  EXPECT_TRUE(admits(secret));
  EXPECT_FALSE(admits(secret + "0"));
  EXPECT_FALSE(admits(token.hash));
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): a failure must repeat.
  for (size_t i = 0; i < secret.size(); ++i) {
    std::string altered = secret;
    altered[i] = static_cast<char>(altered[i] ^ (1 + random() % 255));
    EXPECT_FALSE(admits(altered) || admits(secret.substr(0, i))) << i;
  }
}

TEST(Token, BadRequestsAreRefusedAndLeaveNothing) {
  const Api api;
  for (const char* role : {"", "root", "Admin"}) {
    EXPECT_TRUE(Fails(api.TryCreateToken(role), kInvalid, "call, run or admin"));
  }
  for (const std::string& label : std::vector<std::string>{"a\\nb", "\\u001b[2J", "\\u009b",
                                                           "\\u0000", std::string(129, 'x')}) {
    EXPECT_TRUE(
        Fails(api.TryCreateToken("run", R"({"label": ")" + label + "\"}"), kInvalid, "`label`"));
  }
  for (const std::string time : {"0s", "-1s", "315576000000s"}) {
    EXPECT_TRUE(
        Fails(api.TryCreateToken("run", R"({"lifetime": ")" + time + "\"}"), kInvalid, "lifetime"));
  }
  EXPECT_TRUE(Fails(api.TryCreateToken("run", R"({"ceilings": {"cpu": "0s"}})"), kInvalid,
                    "ceilings.cpu must be above zero"));
  EXPECT_TRUE(Fails(api.RevokeToken(""), Code::kNotFound, "there is no token ''"));
  EXPECT_TRUE(Is(Must(api.ListTokens()), "{}"));
}

TEST(Token, AnAdminGrantsNoMoreThanItHas) {
  Api api;
  const auto admin = api.AsOwner("a").CreateToken(
      "admin", R"({"lifetime": "3600s", "ceilings": {"cpu": "2s", "memory": 2097152}})");
  api.As(admin.secret());
  EXPECT_TRUE(Fails(api.TryCreateToken("run", R"({"ceilings": {"cpu": "3s"}})"), kDenied,
                    "ceilings.cpu: 3s is above this token's ceiling of 2s"));
  EXPECT_TRUE(Fails(api.TryCreateToken("run", R"({"ceilings": {"cpu": "315576000000s"}})"), kDenied,
                    "ceilings.cpu"));
  EXPECT_TRUE(Fails(api.TryCreateToken("run", R"({"ceilings": {"memory": 2097153}})"), kDenied,
                    "ceilings.memory"));
  EXPECT_TRUE(Fails(api.TryCreateToken("run", R"({"lifetime": "3601s"})"), kDenied, "has left"));
  EXPECT_TRUE(Fails(api.ListTokens(R"({"allNamespaces": true})"), kDenied, "own token"));

  const v1::Token child = api.CreateToken("admin", R"({"ceilings": {"cpu": "1s"}})").token();
  EXPECT_EQ(child.namespace_(), "a");
  EXPECT_TRUE(Is(child.ceilings(), R"({"cpu": "1s", "memory": 2097152})"));
  EXPECT_EQ(child.expires().DebugString(), admin.token().expires().DebugString());
}

TEST(Token, ListsArePagedAndTokensBounded) {
  Api api({.flags = {"--max-tokens", "7", "--max-tokens-per-namespace", "5"}});
  std::set<std::string> ids;
  for (int i = 0; i < 5; ++i) ids.insert(api.AsOwner("a").CreateToken("call").token().id());
  EXPECT_TRUE(
      Fails(api.TryCreateToken("call"), Code::kResourceExhausted, "--max-tokens-per-namespace"));
  for (int i = 0; i < 2; ++i) api.AsOwner("b").CreateToken("call");
  EXPECT_TRUE(Fails(api.TryCreateToken("call"), Code::kResourceExhausted, "(--max-tokens)"));
  EXPECT_EQ(Must(api.ListTokens(R"({"allNamespaces": true})")).tokens_size(), 7);

  std::vector<std::string> listed;
  std::string next;
  do {
    const auto page =
        Must(api.AsOwner("a").ListTokens(R"({"pageSize": 2, "pageToken": ")" + next + "\"}"));
    EXPECT_LE(page.tokens_size(), 2);
    for (const v1::Token& token : page.tokens()) listed.push_back(token.id());
    next = page.next_page_token();
  } while (!next.empty());
  EXPECT_THAT(listed, testing::ElementsAreArray(ids));

  Require(api.AsOwner().RevokeToken(listed.at(0)));
  EXPECT_TRUE(api.AsOwner("a").TryCreateToken("call").ok());
}

TEST(Ceilings, RefuseEveryWayOfAskingForMore) {
  Api api({.flags = {"--max-timeout", "20s"}});
  api.As(
      api.CreateToken("run", R"({"ceilings": {"cpu": "2s", "memory": 8388608, "timeout": "10s"}})")
          .secret());
  for (const auto& [limits, text] : std::map<std::string, std::string>{
           {R"({"cpu": "3s"})", "limits.cpu: 3s is above this token's ceiling of 2s"},
           {R"({"memory": 9437184})",
            "limits.memory: 9 MiB is above this token's ceiling of 8 MiB"},
           {R"({"timeout": "30s"})", "limits.timeout: 30s is above this token's ceiling of 10s"}}) {
    const std::string json = R"({"limits": )" + limits + "}";
    for (const char* method : {"Eval", "Run", "Check", "Submit"}) {
      EXPECT_TRUE(Fails(api.Start(method, Script("", json)).Finish(), kDenied, text)) << method;
    }
    EXPECT_TRUE(Fails(api.TryDeploy(Version("s", "return {}", json)), kDenied, text));
    const auto start = FromJson<v1::ReplRequest>(R"({"start": )" + json + "}");
    EXPECT_TRUE(Fails(api.Start("Repl", start).Finish(), kDenied, text));
  }
  EXPECT_TRUE(api.TryEval(Script("", R"({"limits": {"cpu": "2s"}})")).ok());

  api.As(api.AsOwner().CreateToken("run", R"({"ceilings": {"timeout": "60s"}})").secret());
  EXPECT_TRUE(Fails(api.TryEval(Script("", R"({"limits": {"timeout": "30s"}})")), kInvalid,
                    "--max-timeout"));
}

TEST(Ceilings, LowerEveryDefault) {
  Api api;
  const auto expect_end = [&](const std::string& ceilings, const std::string& source,
                              const std::string& limit) {
    SCOPED_TRACE(ceilings);
    api.As(api.AsOwner().CreateToken("run", R"({"ceilings": )" + ceilings + "}").secret());
    EXPECT_THAT(api.Eval(source).error().message(), HasSubstr(limit));
    EXPECT_THAT(api.Run(source).back().finished().error().message(), HasSubstr(limit));
    EXPECT_THAT(Must(api.Wait(api.Submit(source))).error().message(), HasSubstr(limit));
    EXPECT_THAT(Must(api.TryDeploy(Version("s", source))).error().message(), HasSubstr(limit));
    v1::ReplRequest line;
    line.set_line(source);
    std::string events;
    for (const auto& event : Events<v1::ReplResponse>(api.Start("Repl", line)))
      events += event.DebugString();
    EXPECT_THAT(events, HasSubstr(limit));
  };
  expect_end(R"({"cpu": "0.025s"})", kSpin, "25ms");
  expect_end(R"({"timeout": "0.035s"})", "task.sleep(600)", "35ms");
  expect_end(R"({"memory": 3145728})", "t = {} for i = 1, 1e6 do t[i] = i end task.sleep(600)",
             "3 MiB");
}

TEST(Revocation, EndsEveryOpenCallOfThatTokenAlone) {
  Api api({.flags = {"--default-cpu", "10m"}});
  api.Deploy("s", R"(return {get = function() return 1 end, wait = function()
    local _ <close> = setmetatable({}, {__close = function() channel.open("fate"):send("closed") end})
    channel.open("running"):send(true) task.sleep(600) end})");
  const auto token = api.CreateToken("run");
  RpcCall neighbour = api.As(api.CreateToken("run").secret())
                          .Start("Eval", Script("return channel.open('go'):recv()"));

  api.As(token.secret());
  const std::string job = api.Submit("return channel.open('go'):recv()");
  api.Deploy("its", "return {get = function() return 1 end}");
  std::map<std::string, RpcCall> calls;
  calls.emplace("idle Repl", api.Open("Repl"));
  calls.emplace("idle CallStream", api.Open("CallStream"));
  calls.emplace("Receive",
                api.Start("Receive", FromJson<v1::ReceiveRequest>(R"({"channel": "c"})")));
  calls.emplace("Wait", api.Start("Wait", About<v1::WaitRequest>(job)));
  calls.emplace("Watch", api.Start("Watch", About<v1::WatchRequest>(job)));
  calls.emplace("Eval", api.StartWatched("Eval", kSpin));
  calls.emplace("Run", api.StartWatched("Run", "task.sleep(600)"));
  const auto start = [&](const std::string& method, const google::protobuf::Message& request) {
    calls.emplace(method, api.Open(method)).first->second.Write(request.SerializeAsString());
    api.AwaitSignal("running");
  };
  start("Call", CallOf("s", "wait"));
  start("CallStream",
        FromJson<v1::CallStreamRequest>(R"({"calls": [{"service": "s", "function": "wait"}]})"));
  start("Repl", FromJson<v1::ReplRequest>(R"j({"line": "service.call('s', 'wait')"})j"));
  start("Deploy", Version("late", "service.call('s', 'wait')"));

  Require(api.AsOwner().RevokeToken(token.token().id()));
  for (auto& [name, call] : calls) EXPECT_TRUE(Fails(call.Finish(), kUnknown, "revoked")) << name;
  for (int i = 0; i < 6; ++i) api.AwaitSignal("fate");

  // What it left behind belongs to the namespace.
  api.Signal("go");
  api.Signal("go");
  EXPECT_TRUE(Is(Must(Await<v1::EvalResponse>(std::move(neighbour))), R"({"results": [true]})"));
  EXPECT_EQ(Must(api.Wait(job)).info().state(), "done");
  EXPECT_TRUE(api.Call("its", "get").ok());
  EXPECT_TRUE(Eventually([&] { return api.List().scripts_size() == 2; }));
  api.Signal("c");
  api.AwaitSignal("c");
  EXPECT_THAT(api.Stop().err, Not(HasSubstr("grace period")));
}

TEST(Revocation, DoesNotWaitForAClientThatHasStoppedReading) {
  Api api;
  const auto token = api.CreateToken("run");
  RpcCall call = api.As(token.secret()).StartWatched("Run", R"(
    local line = ("x"):rep(60000)
    for i = 1, math.huge do print(line) store.set("lines", i) end)");
  std::string before;
  EXPECT_TRUE(Eventually([&] {
    const std::string lines =
        api.Eval("task.sleep(0.1) return store.get('lines')").results(0).DebugString();
    return std::exchange(before, lines) == lines;
  }));
  Require(api.AsOwner().RevokeToken(token.token().id()));
  EXPECT_TRUE(Eventually([&] { return api.List().scripts().empty(); }));
  EXPECT_TRUE(Fails(call.Finish(), kUnknown, "revoked"));
}

TEST(Revocation, MeetsCallsAtEveryStageAndLeavesNothing) {
  Api api;
  api.Deploy("s", "return {f = function() task.sleep(0.001) return ('x'):rep(1e5) end}");
  const v1::ScriptRequest script =
      Script("for i = 1, 9 do print(i) task.yield() end return ('x'):rep(1e5)");
  const auto batch =
      FromJson<v1::CallStreamRequest>(R"({"calls": [{"service": "s", "function": "f"}]})");
  for (int round = 0; round < 20; ++round) {
    const auto token = api.AsOwner().CreateToken("admin");
    api.As(token.secret());
    const RpcCall idle = api.Open("Repl");
    std::vector<RpcCall> calls;
    const auto revoke = About<v1::RevokeTokenRequest>(token.token().id());
    const std::vector<std::function<RpcCall()>> starts = {
        [&] { return api.Start("Eval", script); }, [&] { return api.Start("Run", script); },
        [&] { return api.Start("Call", CallOf("s", "f")); },
        [&] { return api.Start("CallStream", batch); },
        [&] { return api.Start("Submit", script); }};
    for (size_t i = 0; i < starts.size(); ++i) {
      calls.push_back(starts[(i + round) % starts.size()]());
      if (i == round / starts.size()) calls.push_back(api.Start("RevokeToken", revoke));
    }
    for (RpcCall& call : calls)
      EXPECT_THAT(call.Finish().code(), testing::AnyOf(Code::kOk, kUnknown));
    EXPECT_EQ(Works(api, token).code(), kUnknown);
  }
  EXPECT_TRUE(Eventually([&] { return api.AsOwner().List().scripts_size() == 1; }));
  // A call that was never finished would hold the daemon until its grace period ran out.
  EXPECT_THAT(api.Stop().err, Not(HasSubstr("grace period")));
}

TEST(Revocation, LastsThroughACrashAndATokenMayRevokeItself) {
  Api api;
  const auto admin = api.CreateToken("admin");
  const auto child = api.As(admin.secret()).CreateToken("call");
  EXPECT_EQ(api.RevokeToken(admin.token().id()), absl::OkStatus());
  api.Kill();
  api.Restart();
  EXPECT_EQ(Works(api, admin).code(), kUnknown);
  EXPECT_EQ(Works(api, child), absl::OkStatus());
  EXPECT_EQ(api.AsOwner().RevokeToken(admin.token().id()).code(), Code::kNotFound);
}

TEST(Revocation, HoldsEvenIfTheDiskIsFull) {
  Api api;
  const auto token = api.CreateToken("run");
  api.LimitFileSize(api.process().Err().size() + 4096);
  EXPECT_TRUE(Fails(api.TryCreateToken("run"), Code::kResourceExhausted, "cannot be stored"));
  EXPECT_TRUE(Fails(api.RevokeToken(token.token().id()), Code::kResourceExhausted, "once more"));
  EXPECT_EQ(Works(api, token).code(), kUnknown);
  api.LimitFileSize(SIZE_MAX);
  EXPECT_EQ(api.AsOwner().RevokeToken(token.token().id()), absl::OkStatus());
  EXPECT_TRUE(Is(Must(api.ListTokens()), "{}"));
}

TEST(Expiry, EndsOpenCallsAndFreesThePlace) {
  Api api({.flags = {"--max-tokens", "2"}});
  const auto lasting = api.CreateToken("call", R"({"lifetime": "3600s"})");
  // A machine can be so slow that the token expires before the call is made. Then it gets longer.
  absl::Status status;
  for (int seconds = 1; !Fails(status, kUnknown, "the token has expired"); seconds *= 2) {
    ASSERT_LE(seconds, 32) << status;
    const auto brief =
        api.AsOwner().CreateToken("run", R"({"lifetime": ")" + std::to_string(seconds) + "s\"}");
    status = api.As(brief.secret()).Start("Run", Script("task.sleep(600)")).Finish();
    EXPECT_EQ(Works(api, brief).code(), kUnknown);
    EXPECT_TRUE(Eventually([&] { return Must(api.AsOwner().ListTokens()).tokens_size() == 1; }));
  }
  EXPECT_TRUE(Eventually([&] { return api.List().scripts().empty(); }));
  api.CreateToken("run", R"({"lifetime": "0.2s"})");
  api.Kill();
  api.Restart();
  EXPECT_TRUE(Eventually([&] { return Must(api.ListTokens()).tokens_size() == 1; }));
  EXPECT_EQ(Works(api, lasting), absl::OkStatus());
}

}  // namespace
}  // namespace luad::test
