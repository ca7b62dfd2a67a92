#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <string>

#include "tests/support/daemon.h"

namespace luad::test {

// For tests that need grpcurl. Without it they are skipped, except in CI.
class GrpcurlTest : public ::testing::Test {
 protected:
  void SetUp() override {
    if (RunProgram({"grpcurl", "-version"}).status == 0) return;
    const char* ci = std::getenv("CI");
    ASSERT_FALSE(ci != nullptr && std::string(ci) == "true") << "CI must have grpcurl on PATH";
    GTEST_SKIP() << "grpcurl is not on PATH";
  }

  // What grpcurl prints for a method that succeeds.
  std::string Invoke(const std::string& method, const std::string& json) {
    const ProcessResult result =
        RunProgram({"grpcurl", "-plaintext", "-H", "authorization: Bearer " + daemon_.token(), "-d",
                    json, daemon_.address(), "luad.v1.Luad/" + method});
    EXPECT_EQ(result.status, 0) << result.err;
    return result.out;
  }

  Daemon daemon_;
};

}  // namespace luad::test
