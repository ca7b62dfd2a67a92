// What `cmake --install` gives somebody who has no checkout.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <string>
#include <vector>

#include "tests/support/process.h"
#include "tests/support/temp_dir.h"

namespace luad::test {
namespace {

namespace fs = std::filesystem;

std::string OutputOf(const std::vector<std::string>& command, const ProcessOptions& options = {}) {
  const ProcessResult result = RunProgram(command, options);
  EXPECT_EQ(result.status, 0) << result.out << result.err;
  return result.out;
}

TEST(Install, EveryPartWorksFromAPrefixThatHasBeenMoved) {
  const TempDir dir;
  const fs::path prefix = fs::path(dir.path()) / "moved prefix";
  const fs::path first = fs::path(dir.path()) / "first";
  OutputOf({LUAD_CMAKE, "--install", LUAD_BINARY_DIR, "--prefix", first});
  fs::rename(first, prefix);

  for (const char* program : {"bin/luad", "bin/luactl"}) {
    EXPECT_THAT(OutputOf({prefix / program, "--version"}), ::testing::HasSubstr(LUAD_VERSION));
  }
  EXPECT_TRUE(fs::exists(prefix / "share/luad/proto/luad/v1/luad.proto"));
  EXPECT_TRUE(fs::exists(prefix / "share/luad/meta/task.lua"));
  EXPECT_EQ(OutputOf({"lua5.4", "-e", "print(require 'luad'.thread.spawn('return 6 * 7'):join())"},
                     {.env = {{"LUA_CPATH", prefix / LUAD_LIBDIR / "lua/5.4/?.so"}}}),
            "42\n");

  const fs::path project = fs::path(dir.path()) / "host";
  fs::copy(LUAD_SOURCE_DIR "/examples/host", project);
  OutputOf({LUAD_CMAKE, "-G", "Ninja", "-S", project, "-B", project / "build",
            "-DCMAKE_PREFIX_PATH=" + prefix.string()});
  OutputOf({LUAD_CMAKE, "--build", project / "build"});
  EXPECT_EQ(OutputOf({project / "build/host"}), "hello from a task\nONE\nTWO\ndone\n");
}

}  // namespace
}  // namespace luad::test
