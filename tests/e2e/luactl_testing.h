#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <utility>
#include <vector>

#include "tests/support/daemon.h"

namespace luad::test {

using ::testing::HasSubstr;

// Standard output of a run that must have succeeded with nothing on standard error.
inline std::string Succeeded(const ProcessResult& result) {
  EXPECT_EQ(result.status, 0);
  EXPECT_EQ(result.err, "");
  return result.out;
}

// Standard error of a run that must have ended with `status` and nothing on standard output.
inline std::string Failed(int status, const ProcessResult& result) {
  EXPECT_EQ(result.status, status) << result.err;
  EXPECT_EQ(result.out, "");
  return result.err;
}

class LuactlTest : public ::testing::Test {
 protected:
  ProcessResult Luactl(std::vector<std::string> args, std::string input = "") {
    return daemon_.Luactl(std::move(args), {.input = std::move(input), .directory = dir_.path()});
  }

  ProcessResult Eval(const std::string& code) { return Luactl({"eval", code}); }

  // Runs `bytes` as the file main.lua.
  ProcessResult RunFile(std::string_view bytes) {
    dir_.Write("main.lua", bytes);
    return Luactl({"run", "main.lua"});
  }

  // Runs a bash command line in which `luactl` talks to the daemon.
  ProcessResult Shell(const std::string& command) {
    return RunProgram(
        {"bash", "-c", R"(set -o pipefail; luactl() { "$0" "$@"; }; )" + command, LuactlPath()},
        {.env = {{"LUAD_ADDR", daemon_.address()}, {"LUAD_TOKEN", daemon_.token()}},
         .directory = dir_.path()});
  }

  Daemon daemon_;
  TempDir dir_;  // luactl's working folder.
};

}  // namespace luad::test
