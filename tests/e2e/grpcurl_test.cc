// The daemon as a client with no proto file sees it.

#include <gmock/gmock.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>

#include "tests/support/grpcurl.h"

namespace luad::test {
namespace {

using testing::HasSubstr;

using Grpcurl = GrpcurlTest;

TEST_F(Grpcurl, TheDocumentedLineWorksAsTyped) {
  const std::string line = R"sh(grpcurl -plaintext -H "authorization: Bearer $(luactl token)" \
    -d '{"source": "local a, b = ... return a + b", "args": [2, 3]}' )sh" +
                           daemon_.address() + " luad.v1.Luad/Eval";
  const std::string bin = std::filesystem::path(LuactlPath()).parent_path();
  const ProcessResult result =
      RunProgram({"sh", "-c", line}, {.env = {{"PATH", bin + ":" + std::getenv("PATH")},
                                              {"XDG_STATE_HOME", daemon_.state_home()},
                                              {"LUAD_ADDR", daemon_.address()}}});
  EXPECT_EQ(result.status, 0) << result.err;
  EXPECT_THAT(result.out, HasSubstr("\"results\": [\n    5\n  ]"));
}

TEST_F(Grpcurl, DeploysAndCalls) {
  EXPECT_THAT(Invoke("Deploy", R"({"name": "math",
                                   "source": "return {add = function(a, b) return a + b end}"})"),
              HasSubstr(R"("version": "1")"));
  EXPECT_EQ(Invoke("Call", R"({"service": "math", "function": "add", "args": [2, 3]})"),
            "{\n  \"results\": [\n    5\n  ]\n}\n");
}

TEST_F(Grpcurl, SubmitsAndWaits) {
  // The reply, {"id": "..."}, is a request for Wait as it stands.
  const std::string job = Invoke("Submit", R"({"source": "return ... * 2", "args": [21]})");
  const std::string ended = Invoke("Wait", job);
  EXPECT_THAT(ended, HasSubstr(R"("state": "done")"));
  EXPECT_THAT(ended, HasSubstr("\"results\": [\n    42\n  ]"));
}

TEST_F(Grpcurl, ReflectionAndHealthNeedNoToken) {
  const std::string services = RunProgram({"grpcurl", "-plaintext", daemon_.address(), "list"}).out;
  EXPECT_THAT(services, HasSubstr("luad.v1.Luad\n"));
  EXPECT_EQ(services.find("luad.v1.Luad"), services.rfind("luad.v1.Luad"));
  EXPECT_THAT(
      RunProgram({"grpcurl", "-plaintext", daemon_.address(), "grpc.health.v1.Health/Check"}).out,
      HasSubstr("\"SERVING\""));
}

TEST_F(Grpcurl, AFrozenClientCannotHoldUpShutdown) {
  Process client({"grpcurl", "-plaintext", "-H", "authorization: Bearer " + daemon_.token(), "-d",
                  R"j({"source": "while true do print(('x'):rep(60000)) end"})j", daemon_.address(),
                  "luad.v1.Luad/Run"});
  client.WaitForOut("xxx");
  client.Signal(SIGSTOP);
  EXPECT_EQ(daemon_.Stop().status, 0);
}

}  // namespace
}  // namespace luad::test
