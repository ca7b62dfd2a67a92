// Runs scripts that make requests to two servers of the test's own.

#pragma once

#include <fmt/core.h>

#include <string>

#include "luad/http.h"
#include "tests/http/http_server.h"
#include "tests/runtime/harness.h"

namespace luad::testing {

using test::HttpExchange;
using test::HttpServer;
using Counts = HttpServer::Counts;
using ::testing::HasSubstr;

// Answers by the path:
//   /echo          the request: its first line, its headers in order of name, and its body
//   /hang          nothing, until the client hangs up
//   /raw           the request's body as the whole response, and hangs up
//   /bytes?N       N bytes
//   /part?N        N bytes of a longer body, and then nothing
//   /STATUS?URL    that status, with URL as its Location
//   anything else  its own target
void Answer(HttpExchange& exchange);

// Scripts find the URL of `server`, which they may reach, in `url`. That of `other`, which they may
// not reach unless the test says so, is in `other`. `try(f, ...)` prints what f gives or raises,
// with a response as its status and its body.
class HttpTest : public RuntimeTest {
 protected:
  HttpTest() { Allow(server.address()); }

  void Allow(const std::string& rule) { http.allow.push_back(ParseHttpRule(rule).value()); }

  // The first call makes the client from `http`.
  std::shared_ptr<testing::Run> Launch(const std::string& source, ScriptSpec spec = {});
  // The transcript, with SERVER and OTHER in place of their ports.
  std::string Eval(const std::string& source, ScriptSpec spec = {});

  HttpOptions http;
  HttpServer server{Answer};
  HttpServer other{Answer};
};

}  // namespace luad::testing
