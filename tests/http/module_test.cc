// What a script sends, what it gets back, and where redirects take it.

#include "tests/http/testing.h"

namespace luad::testing {
namespace {

using Http = HttpTest;

TEST_F(Http, SendsWhatItIsGiven) {
  EXPECT_EQ(Eval(R"(
    try(http.get, url .. "/echo?a=1&b=%20+c#fragment", {headers = {["X-N"] = 5, ["X-Empty"] = " "}})
    try(http.post, url .. "/echo", "a\0b", {headers = {["Content-Type"] = "text/plain"}})
    try(http.request, {url = url .. "/echo", method = "put"})
    try(http.request, {url = url .. "/echo", method = "DELETE", headers = {["user-agent"] = "me"}})
    try(http.request, {url = url .. "/echo", method = "HEAD"})
    try(http.get, (url:gsub("//", "//me:p%%40ss@")) .. "/echo")
    try(http.get, url .. "/é?é"))"),
            std::string("200 GET /echo?a=1&b=%20+c\nX-Empty:\nX-N: 5\n\n"
                        "200 POST /echo\nContent-Length: 3\nContent-Type: text/plain\na") +
                '\0' +
                "b\n"
                "200 PUT /echo\nContent-Length: 0\n\n"
                "200 DELETE /echo\nuser-agent: me\n\n"
                "200 \n"
                "200 GET /echo\nAuthorization: Basic bWU6cEBzcw==\n\n"
                "200 /%c3%a9?%c3%a9\n");
  // The one with a body has its own.
  EXPECT_EQ(server.counts().connections, 2);
}

TEST_F(Http, CarriesLargeBodiesBothWays) {
  EXPECT_EQ(Eval(R"(
    local parts = {}
    for i = 1, 500000 do parts[i] = string.pack("i8", i) end
    local body = table.concat(parts)
    print(http.post(url .. "/echo", body).body == "POST /echo\nContent-Length: 4000000\n" .. body))"),
            "true\n");
}

TEST_F(Http, GivesTheFinalHeadersInLowerCase) {
  EXPECT_EQ(Eval(R"(
    local response = http.post(url .. "/raw", table.concat({
      "HTTP/1.1 103 Early Hints", "Link: early", "",
      "HTTP/1.1 404 Not Found", "VARY: a", "Vary:b  ", "Set-Cookie: a=1, 2", "Set-Cookie: b=3",
      "Folded: one", "\ttwo", "Empty:", "Transfer-Encoding: chunked", "",
      "2", "no", "3", "ne.", "0", "Trailer-Field: late", "", ""}, "\r\n"))
    local lines = {}
    for name, value in pairs(response.headers) do lines[#lines + 1] = name .. "=" .. value end
    table.sort(lines)
    print(response.status, response.body, table.concat(lines, "|"))
    try(http.get, url .. "/echo"))"),
            "404\tnone.\tempty=|folded=one two|set-cookie=a=1, 2\nb=3|transfer-encoding=chunked|"
            "vary=a, b\n200 GET /echo\n\n");
}

TEST_F(Http, ABrokenResponseIsAReason) {
  EXPECT_EQ(Eval(R"(
    for _, bytes in ipairs{"", "hunter2\r\n\r\n", "HTTP/1.1 200 -\r\nA: b\r\n",
                           "HTTP/1.1 200 -\r\nContent-Length: 9\r\n\r\nshort",
                           "HTTP/1.1 200 -\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n",
                           "HTTP/1.1 200 -\r\nContent-Encoding: gzip\r\n\r\nnot packed at all"} do
      local response, reason = http.post(url .. "/raw?hunter2", bytes)
      print(response, reason:sub(1, #url + 2) == url .. ": ", reason:find("hunter2"))
    end)"),
            "nil\ttrue\tnil\nnil\ttrue\tnil\nnil\ttrue\tnil\nnil\ttrue\tnil\nnil\ttrue\tnil\n"
            "nil\ttrue\tnil\n");
}

TEST_F(Http, SaysWhenAResponseIsNotHttp) {
  for (const std::string bytes : {R"(SSH-2.0-x\r\n)", R"(HTTP/1.1 ok\r\n\r\n)"}) {
    EXPECT_EQ(Eval("try(http.post, url .. '/raw', '" + bytes + "')"),
              "failed: http://127.0.0.1:SERVER: the response is not valid HTTP/1.1\n");
  }
}

TEST_F(Http, AHeaderWithOneValueMayBeRepeatedButNotContradicted) {
  EXPECT_EQ(
      Eval(R"(
    local function raw(status, lines, options)
      local head = "HTTP/1.1 " .. status .. " -\r\nConnection: close\r\n"
      return http.post(url .. "/raw", head .. table.concat(lines, "\r\n") .. "\r\n\r\nhihi", options)
    end
    try(raw, 302, {"Location: /a", "location:/a "})
    try(raw, 302, {"Location: /a", "Location: /b"})
    print(raw(302, {"Location: /a", "Location: /b"}, {follow_redirects = false}).headers.location)
    print(raw(200, {"Content-Length: 4", "Content-Length: 4"}).headers["content-length"])
    try(raw, 200, {"Content-Length: 4", "Content-Length: 2"}))"),
      "200 /a\n"
      "failed: http://127.0.0.1:SERVER: the response has location headers that differ\n"
      "/a\n4\n"
      "failed: http://127.0.0.1:SERVER: the response has content-length headers that differ\n");
}

TEST_F(Http, MistakesRaiseAndSendNothing) {
  http.limits.body_bytes = kKiB;
  for (const auto& [call, error] : std::vector<std::pair<std::string, std::string>>{
           {"http.request()", "table expected"},
           {"http.request(url)", "table expected"},
           {"http.request{}", "the option 'url' is missing"},
           {"http.request{url}", "every option must have a name"},
           {"http.request{url = url, header = {}}", "unknown option 'header'"},
           {"http.request{url = url, body = {}}", "'body' must be a string, not a table"},
           {"http.request{url = url, body = 'x'}", "a GET request cannot have a body"},
           {"http.request{url = url, method = 'connect'}", "cannot be CONNECT"},
           {"http.request{url = url, method = 'GET /hunter2'}", "the method must be one word"},
           {"http.request{url = url, method = ''}", "the method must be one word"},
           {"http.get()", "string expected"},
           {"http.get(url, {method = 'PUT'})", "unknown option 'method'"},
           {"http.get(url, {timeout = '1'})", "'timeout' must be a number, not a string"},
           {"http.get(url, {timeout = 0/0})", "cannot be NaN"},
           {"http.get(url, {follow_redirects = 0})", "must be a boolean"},
           {"http.get(url .. '/ HTTP/1.1\\r\\nhunter2: 1')", "percent-encode"},
           {"http.get(url .. '/\\0hunter2')", "percent-encode"},
           {"http.get(url .. '/' .. ('hunter2'):rep(1e4))", "past the limit of 64 KiB"},
           {"http.get(url, {headers = {'A: hunter2'}})", "not a number to a string"},
           {"http.get(url, {headers = {A = true}})", "not a string to a boolean"},
           {"http.get(url, {headers = {['A: hunter2'] = ''}})", "name must be one word"},
           {"http.get(url, {headers = {['Host '] = 'hunter2'}})", "name must be one word"},
           {"http.get(url, {headers = {A = 'hunter2\\r\\nB: c'}})",
            "the header A has a line break"},
           {"http.get(url, {headers = {A = 'hunter2\\0'}})", "control character"},
           {"http.get(url, {headers = {A = ('hunter2'):rep(1e4)}})", "past the limit of 64 KiB"},
           {"http.get(url, {headers = {hOsT = 'hunter2'}})", "the header hOsT cannot be set"},
           {"http.post(url, 'x', {headers = {['Content-Length'] = 0}})", "cannot be set"},
           {"http.post(url, 'x', {headers = {['Transfer-Encoding'] = 'chunked'}})",
            "cannot be set"},
           {"http.post(url, {})", "string expected"},
           {"http.post(url, ('x'):rep(1025))", "has 1025 bytes, past the limit of 1 KiB"}}) {
    EXPECT_THAT(Eval(call), AllOf(::testing::StartsWith("runtime: script:1: "), HasSubstr(error),
                                  Not(HasSubstr("hunter2"))))
        << call;
  }
  EXPECT_EQ(server.counts().connections, 0);
}

TEST_F(Http, IsOffWithoutAClient) {
  EXPECT_EQ(Transcript("http.get('" + server.Url() + "')"),
            "runtime: script:1: HTTP is off; start luad with --allow-http HOST[:PORT]");
  EXPECT_EQ(server.counts().connections, 0);
}

TEST_F(Http, ReachesOnlyWhatItsNamespaceMay) {
  Allow("shop=" + other.address());
  EXPECT_EQ(Eval("try(http.get, other .. '/hunter2')"),
            "raised: http://127.0.0.1:OTHER is not allowed; "
            "start luad with --allow-http 127.0.0.1:OTHER\n");
  EXPECT_EQ(other.counts().connections, 0);
  ScriptSpec shop;
  shop.name_space = "shop";
  EXPECT_EQ(Eval("try(http.get, other .. '/a') try(http.get, url)", shop),
            "200 /a\nraised: http://127.0.0.1:SERVER is not allowed; "
            "start luad with --allow-http shop=127.0.0.1:SERVER\n");
  EXPECT_EQ(server.counts().connections, 0);
}

TEST_F(Http, IgnoresTheEnvironmentsProxy) {
  setenv("http_proxy", other.Url().c_str(), 1);
  setenv("no_proxy", "", 1);
  EXPECT_EQ(Eval("try(http.get, url .. '/a')"), "200 /a\n");
  unsetenv("http_proxy");
  EXPECT_EQ(other.counts().connections, 0);
}

TEST_F(Http, WorksWhereverATaskCanWait) {
  EXPECT_EQ(Eval(R"(
    print(coroutine.wrap(function() coroutine.yield(http.get(url .. "/a").body) end)())
    print((("b"):gsub(".", function(c) return http.get(url .. "/" .. c).body end)))
    print(table.concat(thread.map("return http.get(...).body", {url .. "/c", url .. "/d"}))))"),
            "/a\n/b\n/c/d\n");
}

TEST_F(Http, IsOutOfReachOfOtherPeoplesCode) {
  EXPECT_EQ(Eval("print(script.eval('return http == nil', {}))"), "true\ttrue\n");
}

TEST_F(Http, RedirectsChangeTheMethodAsUsual) {
  EXPECT_EQ(Eval(R"(
    for _, case in ipairs{{301, "POST"}, {302, "POST"}, {302, "PUT"}, {303, "PUT"}, {307, "POST"},
                          {308, "POST"}} do
      local body = http.request{url = url .. "/" .. case[1] .. "?echo", method = case[2], body = "b",
                                headers = {["Content-Type"] = "t", Key = "k"}}.body
      print((body:gsub("\n", "|")))
    end
    try(http.request, {url = url .. "/303?echo", method = "HEAD"})
    try(http.get, url .. "/300?echo")
    try(http.get, url .. "/302")
    print(http.get(url .. "/302?echo", {follow_redirects = false}).headers.location))"),
            "GET /echo|Key: k|\n"
            "GET /echo|Key: k|\n"
            "PUT /echo|Content-Length: 1|Content-Type: t|Key: k|b\n"
            "GET /echo|Key: k|\n"
            "POST /echo|Content-Length: 1|Content-Type: t|Key: k|b\n"
            "POST /echo|Content-Length: 1|Content-Type: t|Key: k|b\n"
            "200 \n300 moved\n302 moved\necho\n");
  // One for the requests with a body, and one for the rest.
  EXPECT_EQ(server.counts().connections, 2);
}

TEST_F(Http, RedirectsKeepSecretsInTheirOrigin) {
  Allow(other.address());
  EXPECT_EQ(Eval(R"(
    local function via(location)
      try(http.get, (url:gsub("//", "//me:pw@")) .. "/302?" .. location, {headers = {Key = "k"}})
    end
    via(url .. "/echo")
    via(other .. "/echo")
    via(other:sub(#"http:" + 1) .. "/echo")
    via((other:gsub("//", "//you:pw@")) .. "/echo")
    via(other .. "/302?" .. url .. "/echo"))"),
            "200 GET /echo\nAuthorization: Basic bWU6cHc=\nKey: k\n\n"
            "200 GET /echo\n\n200 GET /echo\n\n200 GET /echo\n\n200 GET /echo\n\n");
}

TEST_F(Http, ARedirectsLongBodyIsNotWaitedFor) {
  HttpServer endless([this](HttpExchange& exchange) {
    exchange.Write("HTTP/1.1 302 -\r\nContent-Encoding: gzip\r\nLocation: " + server.Url("/a") +
                   "\r\n\r\n" + std::string(5000, 'x'));
    exchange.AwaitHangUp();
  });
  Allow(endless.address());
  EXPECT_EQ(Eval("try(http.get, '" + endless.Url() + "')"), "200 /a\n");
  EXPECT_TRUE(endless.Await(&Counts::closed, 1));
}

TEST_F(Http, RedirectsAreCheckedAndBounded) {
  http.limits.redirects = 3;
  EXPECT_EQ(Eval(R"(
    try(http.get, url .. "/302?" .. other .. "/hunter2")
    try(http.get, url .. "/302?" .. other:gsub("http", "gopher"))
    try(http.get, url .. ("/302?"):rep(3) .. "/end")
    try(http.get, url .. ("/302?"):rep(4) .. "/end"))"),
            "failed: http://127.0.0.1:SERVER: cannot follow the redirect: http://127.0.0.1:OTHER "
            "is not allowed; start luad with --allow-http 127.0.0.1:OTHER\n"
            "failed: http://127.0.0.1:SERVER: cannot follow the redirect: the URL must start with "
            "http:// or https://\n"
            "200 /end\n"
            "failed: http://127.0.0.1:SERVER: past the limit of 3 redirects\n");
  EXPECT_EQ(other.counts().connections, 0);
}

}  // namespace
}  // namespace luad::testing
