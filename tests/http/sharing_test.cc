// What one namespace, or one script, can do to another through the HTTP client.

#include <atomic>
#include <future>

#include "tests/http/testing.h"
#include "tests/support/process.h"
#include "tests/support/temp_dir.h"

namespace luad::testing {
namespace {

ScriptSpec In(const std::string& name_space) {
  ScriptSpec spec;
  spec.name_space = name_space;
  return spec;
}

// The namespaces "a" and "b" may reach `server` and `gate`.
class HttpSharing : public HttpTest {
 protected:
  HttpSharing() {
    http.limits.keep_alive = std::chrono::hours(1);
    AllowBoth(server.address());
    AllowBoth(gate.address());
  }

  void AllowBoth(const std::string& host) {
    Allow("a=" + host);
    Allow("b=" + host);
  }

  // Has ten requests in flight at once. They have a body unless that is empty.
  [[nodiscard]] std::string Burst(const std::string& body) const {
    return fmt::format("for _ = 1, 10 do task.spawn(http.post, '{}', '{}') end ", gate.Url(), body);
  }

  // How many connections three requests in a row take.
  int ConnectionsForThree(const std::string& name_space) {
    const int before = server.counts().connections;
    EXPECT_EQ(Eval("for _ = 1, 3 do assert(http.get(url)) end", In(name_space)), "");
    return server.counts().connections - before;
  }

  // It answers its connections in tens.
  HttpServer gate{[this](HttpExchange& exchange) {
    gate.Await(&Counts::requests, (exchange.connection_number + 9) / 10 * 10);
    exchange.Reply(204);
  }};
};

TEST_F(HttpSharing, ManyScriptsLeaveRequestsForAnotherNamespace) {
  http.limits.requests = 10;
  for (int started = 1; started <= 9; ++started) {
    Launch("http.get(url .. '/hang', {timeout = math.huge})", In("a"));
    ASSERT_TRUE(server.Await(&Counts::requests, started));
  }
  EXPECT_EQ(Eval("try(http.get, url)", In("a")),
            "raised: the limit of 10 requests in flight (--max-http-requests) is reached; "
            "a namespace may take 90% of what others leave\n");
  EXPECT_EQ(Eval("try(http.get, url)", In("b")), "200 /\n");
}

TEST_F(HttpSharing, ManyScriptsLeaveKeptConnectionsForAnotherNamespace) {
  http.limits.kept_connections = 10;
  for (const int requests : {10, 20}) {
    Launch(Burst("x") + "task.sleep(math.huge)", In("a"));
    ASSERT_TRUE(gate.Await(&Counts::requests, requests));
  }
  EXPECT_EQ(ConnectionsForThree("a"), 3);
  EXPECT_EQ(ConnectionsForThree("b"), 1);
}

TEST_F(HttpSharing, AScriptLeavesKeptConnectionsForItsNeighbour) {
  http.limits.kept_connections = 10;
  http.limits.namespace_share = {50};
  EXPECT_EQ(Eval(Burst(""), In("a")), "");
  // It keeps half of the namespace's half.
  ASSERT_TRUE(gate.Await(&Counts::closed, 7));
  EXPECT_EQ(ConnectionsForThree("a"), 1);
  EXPECT_EQ(gate.counts().closed, 7);
}

TEST_F(HttpSharing, AConnectionServesOneNamespace) {
  EXPECT_EQ(ConnectionsForThree("a"), 1);
  EXPECT_EQ(ConnectionsForThree("b"), 1);
  EXPECT_EQ(ConnectionsForThree("a"), 0);
}

TEST_F(HttpSharing, ATlsSessionIsResumedOnlyByItsNamespace) {
  test::TempDir folder;
  const test::Certificate authority;
  http.ca_file = folder.Write("ca.pem", authority.Pem());
  HttpServer curt(
      [](HttpExchange& exchange) {
        exchange.Reply(200, exchange.resumed() ? "resumed" : "new", {"Connection: close"});
      },
      authority.Issue("IP:127.0.0.1"));
  AllowBoth(curt.address());
  const std::string source = "try(http.get, '" + curt.Url() + "')";
  EXPECT_EQ(Eval(source, In("a")), "200 new\n");
  EXPECT_EQ(Eval(source, In("b")), "200 new\n");
  EXPECT_EQ(Eval(source, In("a")), "200 resumed\n");
}

TEST_F(HttpSharing, NoCookieOrPasswordIsRemembered) {
  HttpServer baker([](HttpExchange& exchange) {
    exchange.Reply(
        200,
        exchange.Header("Cookie").value_or("-") + exchange.Header("Authorization").value_or("-"),
        {"Set-Cookie: who=first"});
  });
  AllowBoth(baker.address());
  EXPECT_EQ(Eval("try(http.get, 'http://me:pw@" + baker.address() + "')", In("a")),
            "200 -Basic bWU6cHc=\n");
  for (const char* name_space : {"a", "b"}) {
    EXPECT_EQ(Eval("try(http.get, '" + baker.Url() + "')", In(name_space)), "200 --\n");
  }
}

// The first lookup of `named` lasts until `release`.
class HttpSharingAName : public HttpSharing {
 protected:
  HttpSharingAName() {
    http.lookup = [count = lookups, released = release.get_future().share()](const std::string&) {
      if (++*count == 1) released.wait();
      return std::vector<std::string>{"127.0.0.1"};
    };
    AllowBoth(host);
  }

  HttpServer counter{[](HttpExchange& exchange) {
    if (exchange.target == "/hang") return exchange.AwaitHangUp();
    exchange.Reply(200, std::to_string(exchange.connection_number));
  }};
  const std::string host = fmt::format("localhost:{}", counter.port());
  const std::string named = "local named = 'http://" + host + "' ";
  const std::shared_ptr<std::atomic<int>> lookups = std::make_shared<std::atomic<int>>();
  std::promise<void> release;
};

TEST_F(HttpSharingAName, EachNamespaceLooksItUp) {
  const auto first = Launch(named + "try(http.get, named)", In("a"));
  ASSERT_TRUE(test::Eventually([this] { return *lookups == 1; }));
  EXPECT_EQ(Eval(named + "try(http.get, named)", In("b")), "200 1\n");
  release.set_value();
  EXPECT_EQ(first->transcript(), "200 2\n");
}

TEST_F(HttpSharingAName, ScriptsTakeTurnsAtStartingRequests) {
  const auto flood = Launch(named + R"(
    for _ = 1, 100 do task.spawn(http.get, named .. "/hang", {timeout = math.huge}) end
    task.yield()
    print("queued"))",
                            In("a"));
  ASSERT_TRUE(flood->WaitForOutput("queued"));
  const auto quiet = Launch(named + R"(
    task.spawn(function() print(tonumber(http.get(named).body) <= 16) end)
    task.yield()
    print("queued"))",
                            In("a"));
  ASSERT_TRUE(quiet->WaitForOutput("queued"));
  release.set_value();
  EXPECT_EQ(quiet->transcript(), "queued\ntrue\n");
}

TEST_F(HttpSharing, ABusyThreadHoldsUpOnlyItsNamespace) {
  struct Slow final : HttpObserver {
    bool OnGrowth(size_t /*bytes*/) override { return true; }
    void OnDone(absl::StatusOr<HttpResponse> /*response*/) override {
      reached.set_value();
      released.get_future().wait();
    }
    std::promise<void> reached;
    std::promise<void> released;
  } slow;
  const auto owner = Launch("task.sleep(math.huge)", In("a"));
  const std::string url = server.Url();
  const auto transfer = options.http->Start(
      {.script = owner->script.get(), .name_space = "a", .url = url, .headers = {}, .body = {}},
      slow);
  ASSERT_TRUE(transfer.ok());
  slow.reached.get_future().wait();
  EXPECT_EQ(Eval("try(http.get, url)", In("b")), "200 /\n");
  slow.released.set_value();
  EXPECT_FALSE((*transfer)->Cancel());
}

}  // namespace
}  // namespace luad::testing
