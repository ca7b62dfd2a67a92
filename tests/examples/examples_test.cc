// Runs the files in examples/ on a real daemon, as their headers say to.

#include <atomic>

#include "tests/e2e/luactl_testing.h"
#include "tests/http/http_server.h"
#include "tests/support/grpcurl.h"

namespace luad::test {
namespace {

using ::testing::StartsWith;

std::string Example(const std::string& file) { return LUAD_SOURCE_DIR "/examples/" + file; }

std::string Submit(const Daemon& daemon, std::vector<std::string> args) {
  args.insert(args.begin(), "submit");
  const std::string line = Succeeded(daemon.Luactl(std::move(args)));
  return line.substr(0, line.find('\n'));
}

using Examples = LuactlTest;

TEST_F(Examples, TheRateLimiterAllowsABurstForEachKey) {
  ASSERT_EQ(Luactl({"deploy", "limiter", Example("rate_limiter.lua"), "0.001", "2"}).status, 0);
  const auto take = [this](const char* key) {
    return Succeeded(Luactl({"call", "limiter", "take", key}));
  };
  EXPECT_EQ(take("alice"), "{\"allowed\":true,\"remaining\":1}\n");
  EXPECT_EQ(take("alice"), "{\"allowed\":true,\"remaining\":0}\n");
  EXPECT_THAT(take("alice"), StartsWith("{\"allowed\":false,\"retry_after\":9"));
  EXPECT_EQ(take("bob"), "{\"allowed\":true,\"remaining\":1}\n");
  EXPECT_THAT(Failed(1, Luactl({"call", "limiter", "take", "7"})), HasSubstr("must be a string"));
}

TEST_F(Examples, TheRateLimiterRefills) {
  ASSERT_EQ(Luactl({"deploy", "limiter", Example("rate_limiter.lua"), "5", "1"}).status, 0);
  EXPECT_EQ(Succeeded(Eval(R"(
    local answer
    repeat answer = service.call("limiter", "take", "key") until not answer.allowed
    task.sleep(answer.retry_after + 0.001)
    return service.call("limiter", "take", "key").allowed)")),
            "true\n");
}

TEST_F(Examples, ABadRuleCostsOnlyItsCustomer) {
  ASSERT_EQ(Luactl({"deploy", "--workers", "2", "rules", Example("rules.lua")}).status, 0);
  const auto price = [this](const char* customer) {
    return Succeeded(Luactl({"call", "rules", "price", customer, R"({"total": 250})"}));
  };
  const auto price_by = [&](const char* customer, const char* rule) {
    Succeeded(Luactl({"call", "rules", "set", customer, rule}));
    return price(customer);
  };
  EXPECT_EQ(price_by("acme", "local order = ... return order.total > 100 and 10 or 0"),
            "{\"total\":225.0}\n");
  EXPECT_EQ(price_by("loops", "while true do end"),
            "{\"problem\":\"cpu: the script passed its CPU limit of 20ms\",\"total\":250}\n");
  EXPECT_THAT(price_by("hoards", "local s = 'x' while true do s = s .. s end"),
              HasSubstr("memory: the script passed its memory limit of 1 MiB"));
  EXPECT_THAT(price_by("pries", "return store.get('rules/acme')"), HasSubstr("global 'store'"));
  EXPECT_THAT(price_by("cheats", "return 200"), HasSubstr("from 0 to 100"));
  EXPECT_THAT(Failed(1, Luactl({"call", "rules", "set", "acme", "return +"})),
              HasSubstr("rule:1:"));

  daemon_.Kill();
  daemon_.Restart();
  EXPECT_EQ(price("acme"), "{\"total\":225.0}\n");
  EXPECT_EQ(price("nobody"), "{\"total\":250.0}\n");
}

TEST_F(Examples, ThePrimesJobCountsAndReportsProgress) {
  const std::string id = Submit(daemon_, {Example("primes.lua"), "2000000"});
  EXPECT_EQ(Luactl({"wait", id}).out, "148933\n");
  EXPECT_THAT(Succeeded(Luactl({"ps", "-a", "-o", "json"})), HasSubstr(R"("done":20)"));
}

using ReleaseExample = GrpcurlTest;

TEST_F(ReleaseExample, WaitsForItsApprovalAcrossARestart) {
  std::atomic<int> polls = 0;
  HttpServer builds([&polls](HttpExchange& exchange) {
    switch (++polls) {
      case 1:
        return exchange.Reply(503);
      case 2:
        return exchange.Reply(200, R"({"state": "running"})");
      default:
        return exchange.Reply(200, R"({"state": "passed", "artifact": "app.tar"})");
    }
  });
  daemon_.Restart({.flags = {"--allow-http", builds.address()}});
  const std::string id =
      Submit(daemon_, {"--restart", Example("release.lua"), "v1.2", builds.Url("/build"), "0.01"});
  daemon_.StartLuactl({"logs", "-f", id}).WaitForOut("waiting for the approval");

  daemon_.Kill();
  daemon_.Restart();
  while (Succeeded(daemon_.Luactl({"inspect", id})).find("approval/v1.2") == std::string::npos) {
  }
  Invoke(
      "Eval",
      R"json({"source": "store.set(...)", "args": ["approval/v1.2", {"by": "operations"}]})json");
  EXPECT_EQ(Succeeded(daemon_.Luactl({"wait", id})),
            R"({"approved_by":"operations","artifact":"app.tar","version":"v1.2"})"
            "\n");
  EXPECT_EQ(polls, 3);
}

}  // namespace
}  // namespace luad::test
