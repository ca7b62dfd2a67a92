// The flags that turn HTTP on, with the real luad and luactl.

#include <fmt/core.h>

#include "tests/e2e/luactl_testing.h"
#include "tests/http/http_server.h"

namespace luad::test {
namespace {

void Hang(HttpExchange& exchange) { exchange.AwaitHangUp(); }

TEST(HttpDaemon, ReachesNothingUntilTheFlagInItsErrorIsGiven) {
  HttpServer server([](HttpExchange& exchange) { exchange.Reply(200, "hello"); });
  const std::vector<std::string> get = {"eval", "print(http.get(...).body)", server.Url()};
  EXPECT_THAT(Failed(1, Daemon().Luactl(get)), HasSubstr("--allow-http " + server.address()));
  EXPECT_EQ(server.counts().connections, 0);
  EXPECT_EQ(Succeeded(Daemon({.flags = {"--allow-http", server.address()}}).Luactl(get)),
            "hello\n");
}

TEST(HttpDaemon, AServiceSendsASecretOverTls) {
  TempDir folder;
  const Certificate authority;
  const HttpServer server(
      [](HttpExchange& exchange) {
        exchange.Reply(exchange.Header("Authorization") == "Bearer hunter2" ? 201 : 401);
      },
      authority.Issue("IP:127.0.0.1"));
  const Daemon daemon({.flags = {"--allow-http", server.address(), "--http-ca",
                                 folder.Write("ca.pem", authority.Pem()), "--secret",
                                 "key=" + folder.Write("key", "hunter2\n")}});
  const std::string file = folder.Write("orders.lua", R"(
    return {place = function(url)
      local headers = {Authorization = "Bearer " .. script.secret("key")}
      return assert(http.post(url, "{}", {headers = headers})).status
    end})");
  ASSERT_EQ(daemon.Luactl({"deploy", "orders", file}).status, 0);
  EXPECT_EQ(Succeeded(daemon.Luactl({"call", "orders", "place", server.Url()})), "201\n");
}

TEST(HttpDaemon, ShowsARequestInFlightWithoutItsSecretsAndStopsDespiteIt) {
  HttpServer server(Hang);
  Daemon daemon({.flags = {"--allow-http", server.address()}});
  TempDir folder;
  const std::string file = folder.Write(
      "poll.lua",
      fmt::format("http.get('{}', {{timeout = math.huge}})", server.Url("/hunter2?key=hunter2")));
  std::string id = Succeeded(daemon.Luactl({"submit", file}));
  id.pop_back();
  ASSERT_TRUE(server.Await(&HttpServer::Counts::requests, 1));
  EXPECT_THAT(Succeeded(daemon.Luactl({"inspect", id})),
              AllOf(HasSubstr("waits for GET " + server.Url()), Not(HasSubstr("hunter2"))));
  const ProcessResult stopped = daemon.Stop();
  EXPECT_EQ(stopped.status, 0);
  EXPECT_THAT(stopped.err, Not(HasSubstr("hunter2")));
}

}  // namespace
}  // namespace luad::test
