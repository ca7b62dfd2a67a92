// The flags that turn HTTP on, with the real luad and luactl.

#include <fmt/core.h>

#include <filesystem>
#include <list>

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

TEST(HttpDaemon, ZeroTurnsRedirectsAndKeptConnectionsOff) {
  HttpServer server([](HttpExchange& exchange) { exchange.Reply(302, "", {"Location: /"}); });
  const Daemon daemon({.flags = {"--allow-http", server.address(), "--max-http-redirects", "0",
                                 "--keep-http-connections", "0"}});
  EXPECT_EQ(Succeeded(daemon.Luactl(
                {"eval", "print(http.get(...).status, http.get(...).status)", server.Url()})),
            "302\t302\n");
  EXPECT_EQ(server.counts().connections, 2);
}

// A luad that may open 256 files. Its first script fills the pool from one server. The others each
// post to a second one, which never answers, until they are refused.
class HttpWithFewFiles : public ::testing::Test {
 protected:
  // What each script printed.
  std::string Fill(const std::vector<std::string>& flags) {
    std::vector<std::string> argv = {
        "prlimit",       "--nofile=256",      LuadPath(),     "--listen=" + address,
        "--data-dir",    folder.Path("data"), "--no-auth",    "--allow-http",
        quick.address(), "--allow-http",      stuck.address()};
    // So that one namespace takes as many descriptors as all together could.
    argv.insert(argv.end(), {"--namespace-share", "100"});
    argv.insert(argv.end(), flags.begin(), flags.end());
    Process daemon(argv);
    daemon.WaitForErr("listening on ");
    const std::string descriptors = fmt::format("/proc/{}/fd", daemon.pid());
    const auto open = [&] {
      return std::distance(std::filesystem::directory_iterator(descriptors), {});
    };
    const auto before = open();
    std::list<Process> scripts;
    std::string printed;
    for (const std::string& url : {quick.Url(), stuck.Url(), stuck.Url(), stuck.Url()}) {
      Process& script =
          scripts.emplace_back(std::vector<std::string>{LuactlPath(), "run", file, url},
                               ProcessOptions{.env = {{"LUAD_ADDR", address},
                                                      {"LUAD_TOKEN", "unused"},
                                                      {"XDG_STATE_HOME", folder.path()}}});
      script.WaitForOut("\n");
      printed += script.Out().substr(0, script.Out().find('\n') + 1);
      if (url == quick.Url()) {
        script.WaitForOut("answered");
      } else {
        waiting += std::stoi(script.Out());
      }
    }
    EXPECT_TRUE(stuck.Await(&HttpServer::Counts::requests, waiting));
    EXPECT_LE(open() - before, 128 + std::ssize(scripts));
    return printed;
  }

  TempDir folder;
  const std::string address = "unix:" + folder.Path("socket");
  const std::string file = folder.Write("fill.lua", R"(
    local url, tasks, refused, reason = ..., {}, 0, ""
    for i = 1, 200 do
      tasks[i] = task.spawn(function()
        local ok, why = pcall(http.post, url, "x", {timeout = math.huge})
        if not ok then refused, reason = refused + 1, why end
      end)
    end
    task.yield()
    print(200 - refused .. " " .. (reason:match("%-%-[%a-]+") or "none"))
    for _, t in ipairs(tasks) do t:join() end
    print("answered")
    task.sleep(3600))");
  HttpServer quick{[](HttpExchange& exchange) { exchange.Reply(200); }};
  HttpServer stuck{Hang};
  int waiting = 0;
};

TEST_F(HttpWithFewFiles, TheDefaultsShrinkToHalfOfThem) {
  EXPECT_THAT(Fill({}), ::testing::EndsWith("46 --max-http-requests-per-script\n"
                                            "45 --max-http-requests\n0 --max-http-requests\n"));
}

TEST_F(HttpWithFewFiles, KeptConnectionsTakeWhatTheRequestsLeave) {
  Fill({"--max-http-requests", "100"});
  EXPECT_EQ(waiting, 100);
}

TEST_F(HttpWithFewFiles, RequestsTakeWhatTheKeptConnectionsLeave) {
  Fill({"--keep-http-connections", "8"});
  EXPECT_EQ(waiting, 120);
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
