// What luactl reads out of Lua source: required modules, and whether code is an expression.

#include <filesystem>
#include <map>
#include <vector>

#include "client/expression.h"
#include "client/modules.h"
#include "client/open_blocks.h"
#include "tests/client/testing.h"
#include "tests/support/temp_dir.h"

namespace luad::client {
namespace {

TEST(RequiredNames, KnowsEverySpelling) {
  for (const char* source :
       {"require('m')", "require \"m\"", "require'm'.x", "require [[m]]", "require[==[\nm]==]",
        "require --[[c]] ( -- c\r\n 'm' )", "pcall(require, 'm')", "(require)('m')",
        "xpcall(require, function(a, b) return f(a, 'x') end, 'm')", "task.spawn(require, 'm')",
        "_G.require 'm'", "x = 'a' .. require 'm'", "x = 1e-3 require 'm'",
        "#!/bin/it's\nrequire 'm'", "\xEF\xBB\xBF#'\nrequire 'm'", "\xEF\xBB\xBFrequire 'm'",
        R"(s = "\\" require 'm')", "x = t[ [[]] ] require 'm'", "--[ c\nrequire 'm'"}) {
    EXPECT_THAT(RequiredNames(source), ElementsAre("m")) << source;
  }
}

TEST(RequiredNames, IgnoresWhatOnlyLooksLikeOne) {
  for (const char* source :
       {"-- require 'm'", "--[=[ ]]\nrequire 'm' ]=]", "s = \"require 'm'\"", "s = [[require 'm']]",
        R"(s = "\" require 'm'")", "s = 'a\\\nrequire \"m\"'", "t.require 'm'", "t:require 'm'",
        "required 'm'", "my_require 'm'", "require('m' .. x)", "require(m)", "f('require', 'm')",
        "xpcall(require, 'm'", "require"}) {
    EXPECT_THAT(RequiredNames(source), IsEmpty()) << source;
  }
}

class FindModulesTest : public ::testing::Test {
 protected:
  FoundModules Find(std::string_view source, std::vector<ModuleFile> given = {}) {
    return FindModules(source, dir_.Path("app"), std::move(given)).value();
  }

  // Each module's name and its path in the folder.
  std::map<std::string, std::string> Paths(const FoundModules& found) {
    std::map<std::string, std::string> paths;
    for (const ModuleFile& module : found.modules) {
      EXPECT_TRUE(paths.emplace(module.name, module.path.substr(dir_.Path("").size())).second);
    }
    return paths;
  }

  using Map = std::map<std::string, std::string>;
  test::TempDir dir_;
};

TEST_F(FindModulesTest, FollowsRequiresThroughCycles) {
  dir_.Write("app/a.lua", "require 'lib.b' require 'json'");
  dir_.Write("app/a/init.lua", "require 'unused'");
  dir_.Write("app/lib/b/init.lua", "require 'a' require 'lib/c'");
  dir_.Write("app/lib/c.lua", "");
  dir_.Write("app/unused.lua", "");
  EXPECT_EQ(Paths(Find("require 'a' require 'a'")),
            (Map{{"a", "app/a.lua"}, {"lib.b", "app/lib/b/init.lua"}, {"lib/c", "app/lib/c.lua"}}));
}

TEST_F(FindModulesTest, GivenModuleWinsAndIsFollowed) {
  dir_.Write("app/a.lua", "");
  dir_.Write("app/b.lua", "");
  EXPECT_EQ(Paths(Find("require 'a'", {{"a", dir_.Path("other.lua"), "require 'b'"}})),
            (Map{{"a", "other.lua"}, {"b", "app/b.lua"}}));
}

TEST_F(FindModulesTest, NeverLeavesTheFolder) {
  dir_.Write("app/real.lua", "");
  dir_.Write("app2/private.lua", "");
  std::filesystem::create_symlink("real.lua", dir_.Path("app/alias.lua"));
  std::filesystem::create_symlink("../app2/private.lua", dir_.Path("app/link.lua"));
  std::filesystem::create_directory_symlink("../app2", dir_.Path("app/up"));
  const FoundModules found = Find(
      "require 'alias' require '../app2/private' require 'link' require 'up.private' "
      "require '" +
      dir_.Path("app2/private") + "'");
  EXPECT_EQ(Paths(found), (Map{{"alias", "app/alias.lua"}}));
  EXPECT_THAT(found.outside, ::testing::UnorderedElementsAre(dir_.Path("app/link.lua"),
                                                             dir_.Path("app/up/private.lua")));
}

TEST(ToChunk, ReturnsAnExpression) {
  for (const std::string code :
       {"1", "x", "a, b", "f()", "f();", "s:upper()", "{x = 1}", "#t", "-- c\nx == 1", "...",
        "function() x = 1 end", "f(function() local x end)", "1 +", "x.y ..", "{1, 2"}) {
    EXPECT_EQ(ToChunk(code), "return " + code);
  }
}

TEST(ToChunk, LeavesStatements) {
  for (const std::string code :
       {"x = 1", "a.b, c[1] = 1, 2", "f() g()", "f(); (g)()", "return 1", "function f() end",
        "#!/bin/lua\nreturn 1", "x = = 1", "for i = 1 do", "print(1) if x then", "\x1BLua"}) {
    EXPECT_EQ(ToChunk(code), code);
  }
}

TEST(ToChunkProperty, AgreesWithLua) {
  const std::vector<std::string> pieces = {
      "x",  "f()",  "(x)", "'s'",   "[[s]]", "{}",       "1",      ".5",
      ".y", ":m()", "[1]", ",",     ";",     "=",        "==",     "+",
      "-",  "..",   "...", "not",   "and",   "nil",      "--c\n",  "(",
      ")",  "do",   "end", "::l::", "local", "function", "return", "function()"};
  const LuaState lua = NewLuaState();
  const auto compiles = [&lua](const std::string& code) {
    lua_settop(lua.get(), 0);
    return luaL_loadstring(lua.get(), code.c_str()) == LUA_OK;
  };
  Random random;
  int expressions = 0;
  int statements = 0;
  for (int i = 0; i < 100'000; ++i) {
    std::string code;
    for (size_t n = 1 + random.Below(5); n > 0; --n) code += random.Pick(pieces) + " ";
    if (compiles("return " + code)) {
      ++expressions;
      ASSERT_EQ(ToChunk(code), "return " + code);
    } else if (compiles(code)) {
      ++statements;
      ASSERT_EQ(ToChunk(code), code);
    }
  }
  EXPECT_GT(expressions, 1000);
  EXPECT_GT(statements, 1000);
}

TEST(OpenBlocksProperty, NeverHoldsBackWhatLuaCompiles) {
  const std::vector<std::string> lines = {
      "do",      "end",   "if x then",  "elseif x then", "while x do", "repeat",
      "until x", "x = {", "}",          "function f()",  "x = [[ do",  "]]",
      "--[[ (",  "-- do", "x = 'end\\", "if'",           ";",          "x = 1 --"};
  const LuaState lua = NewLuaState();
  Random random;
  int complete = 0;
  int open = 0;
  for (int i = 0; i < 20'000; ++i) {
    OpenBlocks blocks;
    std::string code;
    for (int n = 0; n < 4; ++n) {
      const std::string line = random.Pick(lines);
      code.append(n == 0 ? "" : "\n").append(line);
      const bool held = blocks.Add(line);
      lua_settop(lua.get(), 0);
      if (luaL_loadstring(lua.get(), code.c_str()) == LUA_OK) {
        ++complete;
        ASSERT_FALSE(held) << code;
      } else if (std::string_view(lua_tostring(lua.get(), -1)).ends_with("<eof>")) {
        open += held ? 1 : 0;
      }
    }
  }
  EXPECT_GT(complete, 1000);
  EXPECT_GT(open, 1000);
}

}  // namespace
}  // namespace luad::client
