// Runs each file in tests/lua inside the sandbox.

#include <filesystem>
#include <fstream>
#include <sstream>

#include "tests/runtime/harness.h"

namespace luad::testing {
namespace {

std::filesystem::path Folder() { return std::filesystem::path(LUAD_SOURCE_DIR) / "tests/lua"; }

std::vector<std::string> TestFiles() {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(Folder())) {
    if (entry.path().string().ends_with("_test.lua")) names.push_back(entry.path().stem());
  }
  return names;
}

class LuaFile : public RuntimeTest, public ::testing::WithParamInterface<std::string> {};

TEST_P(LuaFile, Passes) {
  options.lua_path = {Folder()};
  ScriptSpec spec;
  spec.name = GetParam() + ".lua";
  spec.source = (std::ostringstream() << std::ifstream(Folder() / spec.name).rdbuf()).str();
  spec.limits.cpu = std::chrono::seconds(100);
  const auto run = Start(spec);
  ASSERT_EQ(run->kind(), "ok") << run->transcript() << "\n" << run->outcome().failure->traceback;
  EXPECT_NE(run->output(), "") << "the file ran no test";
}

INSTANTIATE_TEST_SUITE_P(Lua, LuaFile, ::testing::ValuesIn(TestFiles()),
                         [](const auto& file) { return file.param; });

}  // namespace
}  // namespace luad::testing
