// Time, memory, connections, names and certificates.

#include <atomic>
#include <future>

#include "tests/http/testing.h"
#include "tests/support/temp_dir.h"

namespace luad::testing {
namespace {

using std::chrono::hours;
using std::chrono::milliseconds;
using test::Certificate;
using HttpLimit = HttpTest;
using HttpConnection = HttpTest;

ScriptSpec WithMemory(size_t bytes) {
  ScriptSpec spec;
  spec.limits.memory_bytes = bytes;
  return spec;
}

TEST_F(HttpLimit, TimeoutsGiveTimeout) {
  http.limits.timeout = milliseconds(20);
  EXPECT_EQ(Eval(R"(
    try(http.get, url .. "/hang")
    try(http.get, url .. "/part?5", {timeout = 0.03})
    try(http.get, url .. "/hang", {timeout = -1})
    print(task.timeout(0.1, http.get, url .. "/hang", {timeout = math.huge})))"),
            "failed: timeout\nfailed: timeout\nfailed: timeout\nfalse\ttimeout\n");
  EXPECT_TRUE(server.Await(&Counts::closed, server.counts().connections));
}

TEST_F(HttpLimit, AStopHangsUp) {
  const auto run = Launch("http.get(url .. '/hang', {timeout = math.huge})");
  ASSERT_TRUE(server.Await(&Counts::requests, 1));
  run->script->Stop({ErrorKind::kCancelled, "enough"});
  EXPECT_EQ(run->transcript(), "cancelled: enough");
  EXPECT_TRUE(server.Await(&Counts::closed, 1));
}

TEST_F(HttpLimit, InspectionShowsOnlyTheMethodAndTheOrigin) {
  const auto run = Launch(R"(
    http.post((url:gsub("//", "//me:hunter2@")) .. "/hang?hunter2", "hunter2",
              {headers = {Key = "hunter2"}}))");
  ASSERT_TRUE(server.Await(&Counts::requests, 1));
  const auto inspection = std::make_shared<std::promise<Inspection>>();
  run->script->Inspect([inspection](Inspection done) { inspection->set_value(std::move(done)); });
  EXPECT_EQ(inspection->get_future().get().groups.at(0).tasks.at(0).state,
            "waits for POST " + server.Url());
}

TEST_F(HttpLimit, CancellingAtAnyMomentFreesThePlace) {
  http.limits.requests = 1;
  EXPECT_EQ(Eval(R"(
    for i = 1, 500 do
      local response, reason = http.get(url .. "/302?/n" .. i, {timeout = i % 50 * 1e-5})
      assert(reason == "timeout" or response.body == "/n" .. i, reason)
    end
    try(http.get, url .. "/end"))",
                 WithMemory(kMiB)),
            "200 /end\n");
}

TEST_F(HttpLimit, RequestsInFlightAreCounted) {
  http.limits.requests_per_script = 2;
  http.limits.requests = 3;
  const auto first = Launch(R"(
    for _ = 1, 2 do task.spawn(http.get, url .. "/hang") end
    task.yield()
    try(http.get, url))");
  EXPECT_TRUE(
      first->WaitForOutput("raised: this script is at its limit of 2 requests in flight "
                           "(--max-http-requests-per-script)\n"));
  EXPECT_EQ(Eval(R"(
    local waiting = task.spawn(http.get, url .. "/hang")
    task.yield()
    try(http.get, url)
    waiting:cancel()
    try(http.get, url))"),
            "raised: the limit of 3 requests in flight (--max-http-requests) is reached; "
            "a namespace may take 90% of what others leave\n200 /\n");
}

TEST_F(HttpLimit, ResponsesAreBounded) {
  http.limits.body_bytes = kKiB;
  http.limits.header_bytes = 512;
  const std::string past = "failed: http://127.0.0.1:SERVER: the response's ";
  EXPECT_EQ(Eval(R"(
    print(#http.get(url .. "/bytes?1024").body)
    print(http.request{url = url .. "/bytes?1025", method = "HEAD"}.headers["content-length"])
    try(http.get, url .. "/bytes?1025")
    try(http.get, url .. "/part?1025")
    try(http.post, url .. "/raw", "HTTP/1.1 200 -\r\n" .. ("A: b\r\n"):rep(100) .. "\r\n")
    try(http.post, url .. "/raw", ("HTTP/1.1 102 -\r\n\r\n"):rep(50)))"),
            "1024\n1025\n" + past + "body is past the limit of 1 KiB\n" + past +
                "body is past the limit of 1 KiB\n" + past +
                "headers are past the limit of 512 bytes\n" + past +
                "headers are past the limit of 512 bytes\n");
}

TEST_F(HttpLimit, AnAnnouncedLengthTakesNoMemory) {
  http.limits.body_bytes = size_t{1} << 50;
  EXPECT_THAT(Eval(R"(
    try(http.post, url .. "/raw", "HTTP/1.1 200 -\r\nContent-Length: " .. (1 << 50) .. "\r\n\r\nx"))"),
              HasSubstr("SERVER: Transferred a partial file"));
}

TEST_F(HttpLimit, WhatIsInFlightIsChargedToTheScript) {
  for (const char* source :
       {"pcall(http.get, url .. '/part?3000000')", "pcall(http.get, url .. '/bytes?16000000')",
        "for _ = 1, 10 do task.spawn(http.get, url .. '/part?300000') end",
        "local body = ('x'):rep(300000) "
        "for _ = 1, 10 do task.spawn(http.post, url .. '/hang', body) end"}) {
    EXPECT_EQ(Eval(source, WithMemory(2 * kMiB)),
              "memory: the script passed its memory limit of 2 MiB")
        << source;
  }
}

TEST_F(HttpLimit, WhatIsOverIsNotCharged) {
  EXPECT_EQ(Eval(R"(
    local total = 0
    for _ = 1, 20 do total = total + #http.get(url .. "/bytes?1500000").body end
    print(total))",
                 WithMemory(2 * kMiB)),
            "30000000\n");
}

TEST_F(HttpConnection, ManyRequestsAreInFlightAtOnceAndThenReuseTheirConnections) {
  constexpr int kMany = 300;
  // It answers none of a round until it has them all.
  HttpServer gate([&gate](HttpExchange& exchange) {
    gate.Await(&Counts::requests, std::stoi(exchange.body) * kMany);
    Answer(exchange);
  });
  Allow(gate.address());
  EXPECT_EQ(Eval(fmt::format(R"(
    for round = 1, 2 do
      local tasks, right = {{}}, 0
      for i = 1, {} do tasks[i] = task.spawn(http.post, "{}/n" .. i, tostring(round)) end
      for i, t in ipairs(tasks) do right = right + (t:join().body == "/n" .. i and 1 or 0) end
      print(right)
    end)",
                             kMany, gate.Url())),
            "300\n300\n");
  // The last lane is not full, and may be given more the second time.
  EXPECT_LT(gate.counts().connections, kMany + 32);
}

TEST_F(HttpConnection, ThatCarriedABodyServesOnlyItsScriptAndEndsWithIt) {
  http.limits.keep_alive = hours(1);
  const auto first = Launch(R"(
    for _ = 1, 3 do assert(http.post(url, "a")) end
    assert(http.request{url = url, method = "DELETE", body = "a"})
    print("sent")
    task.sleep(3600))");
  ASSERT_TRUE(first->WaitForOutput("sent\n"));
  EXPECT_EQ(server.counts().connections, 1);
  EXPECT_EQ(Eval("try(http.get, url)"), "200 /\n");
  EXPECT_EQ(server.counts().connections, 2);
  // Some of these come to lie where an earlier one did in memory.
  for (int round = 1; round <= 20; ++round) {
    EXPECT_EQ(Eval("try(http.post, url .. '/307?/b', 'b') try(http.get, url)"), "200 /b\n200 /\n");
    EXPECT_EQ(server.counts().connections, 2 + round);
  }
  first->script->Stop({ErrorKind::kCancelled, "enough"});
  EXPECT_TRUE(server.Await(&Counts::closed, 21));
}

TEST_F(HttpConnection, GivesItsPlaceBackWhenItsScriptEnds) {
  http.limits.kept_connections = 1;
  for (int round = 1; round <= 2; ++round) {
    EXPECT_EQ(Eval("for _ = 1, 3 do assert(http.post(url, 'a')) end"), "");
    EXPECT_TRUE(server.Await(&Counts::closed, round));
    EXPECT_EQ(server.counts().connections, round);
  }
}

TEST_F(HttpConnection, IsClosedWhenIdle) {
  http.limits.keep_alive = milliseconds(10);
  http.limits.kept_connections = 1;
  for (int round = 1; round <= 2; ++round) {
    EXPECT_EQ(Eval("try(http.get, url)"), "200 /\n");
    EXPECT_TRUE(server.Await(&Counts::closed, round));
  }
}

TEST_F(HttpConnection, IsKeptOnlyWithinTheLimit) {
  http.limits.kept_connections = 1;
  Allow(other.address());
  EXPECT_EQ(Eval("for _ = 1, 3 do assert(http.get(url)) assert(http.get(other)) end"), "");
  EXPECT_EQ(server.counts().connections, 1);
  EXPECT_EQ(other.counts().connections, 3);
}

TEST_F(HttpConnection, IsReplacedIfTheServerHasClosedIt) {
  HttpServer curt([](HttpExchange& exchange) {
    exchange.Reply(204);
    exchange.Close();
  });
  Allow(curt.address());
  // Without a body, so that the second script finds the first one's connection.
  for (int round = 1; round <= 2; ++round) {
    EXPECT_EQ(Eval("try(http.post, '" + curt.Url() + "', '')"), "204 \n");
    EXPECT_TRUE(curt.Await(&Counts::closed, round));
  }
}

TEST_F(HttpConnection, ThatClosesUnansweredNeverRepeatsAPost) {
  EXPECT_EQ(Eval("http.get(url) try(http.post, url .. '/raw', '')"),
            "failed: http://127.0.0.1:SERVER: the connection closed without an answer\n");
  EXPECT_EQ(server.counts().requests, 2);
  // A GET has a second try.
  EXPECT_THAT(Eval("http.get(url) try(http.get, url .. '/raw')"), HasSubstr("failed: "));
  EXPECT_EQ(server.counts().requests, 5);
}

// Scripts find `server` by the name localhost in `named`.
class HttpName : public HttpTest {
 protected:
  HttpName() { Allow(host); }

  const std::string host = fmt::format("localhost:{}", server.port());
  const std::string named = "local named = 'http://" + host + "' ";
};

TEST_F(HttpName, IsFoundByTheSystem) {
  EXPECT_EQ(Eval(named + "try(http.get, named .. '/a')"), "200 /a\n");
}

TEST_F(HttpName, IsLookedUpOnceForAllAndAgainAfterAFailure) {
  const auto lookups = std::make_shared<std::atomic<int>>();
  http.lookup = [lookups](const std::string&) -> absl::StatusOr<std::vector<std::string>> {
    if (++*lookups == 1) return absl::UnavailableError("no answer");
    return std::vector<std::string>{"127.0.0.1%lo", "127.0.0.1"};
  };
  EXPECT_EQ(Eval(named + R"(
    try(http.get, named)
    local function get() return http.get(named .. "/a").body end
    print(table.concat(task.all{get, get, get}), get()))"),
            "failed: http://localhost:SERVER: cannot resolve the host: no answer\n/a/a/a\t/a\n");
  EXPECT_EQ(*lookups, 2);
}

TEST_F(HttpName, ThatIsSlowToFindHoldsNothingUp) {
  std::promise<void> release;
  const auto lookups = std::make_shared<std::atomic<int>>();
  http.lookup = [lookups, released = release.get_future().share()](const std::string&) {
    ++*lookups;
    released.wait();
    return std::vector<std::string>{"127.0.0.1"};
  };
  options.http = HttpClient::Create(http).value();
  auto own = Runtime::Create(options).value();
  const auto run = std::make_shared<testing::Run>();
  ScriptSpec spec;
  spec.source = named + fmt::format(R"(
    for _ = 1, 20 do assert(select(2, http.get(named, {{timeout = 0.001}})) == "timeout") end
    task.spawn(http.get, named)
    print(http.get("{}/a").body))",
                                    server.Url());
  ASSERT_TRUE(own->Start(spec, run).ok());
  EXPECT_TRUE(run->WaitForOutput("/a\n"));
  const std::weak_ptr client = std::exchange(options.http, nullptr);
  own.reset();
  EXPECT_TRUE(client.expired());
  EXPECT_EQ(run->kind(), "interrupted");
  EXPECT_LE(*lookups, 1);
  release.set_value();
}

class HttpTls : public HttpTest {
 protected:
  HttpTls() { http.ca_file = folder.Write("ca.pem", authority.Pem()); }

  // What a request to a server with this certificate comes to. One that fails must send nothing.
  std::string Reach(const Certificate& certificate) {
    HttpServer secure(Answer, certificate);
    Allow(secure.address());
    const std::string transcript = Eval("try(http.get, '" + secure.Url() + "/a')");
    EXPECT_EQ(secure.counts().requests, transcript.starts_with("200") ? 1 : 0);
    return transcript;
  }

  test::TempDir folder;
  Certificate authority;
};

TEST_F(HttpTls, WorksAndReusesItsConnection) {
  HttpServer secure(Answer, authority.Issue("DNS:localhost"));
  const std::string host = fmt::format("localhost:{}", secure.port());
  Allow(host);
  EXPECT_EQ(Eval(fmt::format(R"(
    print(#http.get("https://{0}/bytes?3000000").body)
    print(#http.post("https://{0}/echo", ("x"):rep(3000000)).body)
    try(http.get, url .. "/302?https://{0}/a")
    try(http.get, "https://{0}/302?" .. url))",
                             host)),
            "3000000\n3000035\n200 /a\nfailed: https://" + host +
                ": cannot follow the redirect: it leads from https to http\n");
  // The POST has its own.
  EXPECT_EQ(secure.counts().connections, 2);
  EXPECT_EQ(server.counts().requests, 1);
}

TEST_F(HttpTls, TakesACertificateForAnAddress) {
  EXPECT_EQ(Reach(authority.Issue("IP:127.0.0.1")), "200 /a\n");
}

TEST_F(HttpTls, RefusesAnotherHostsCertificate) {
  EXPECT_THAT(Reach(authority.Issue("DNS:localhost")), HasSubstr("subject name matches"));
}

TEST_F(HttpTls, RefusesAnExpiredCertificate) {
  EXPECT_THAT(Reach(authority.Issue("IP:127.0.0.1", -hours(1))), HasSubstr("has expired"));
}

TEST_F(HttpTls, RefusesAnUnknownAuthority) {
  http.ca_file.clear();
  EXPECT_THAT(Reach(authority.Issue("IP:127.0.0.1")), HasSubstr("unable to get local issuer"));
}

TEST_F(HttpTls, TrustsTheSystemsAuthoritiesToo) {
  const Certificate system;
  setenv("SSL_CERT_FILE", folder.Write("system.pem", system.Pem()).c_str(), 1);
  EXPECT_EQ(Reach(system.Issue("IP:127.0.0.1")), "200 /a\n");
  unsetenv("SSL_CERT_FILE");
}

TEST_F(HttpTls, ABadCaFileIsAnErrorAtTheStart) {
  const auto error = [](const std::string& path) {
    return std::string(HttpClient::Create({.ca_file = path}).status().message());
  };
  EXPECT_THAT(error(folder.Path("absent")), HasSubstr("absent: No such file"));
  EXPECT_THAT(error(folder.Write("text", "hello")), HasSubstr("text: expected certificates"));
}

}  // namespace
}  // namespace luad::testing
