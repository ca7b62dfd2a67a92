// What a script can reach, and that nothing it changes is seen by another. All of these run in one
// namespace, and so in one VM unless they are workers or children.

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <fstream>
#include <set>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "tests/support/daemon.h"

namespace luad::test {
namespace {

using ::testing::HasSubstr;

std::filesystem::path Source(std::string_view path) {
  return std::filesystem::path(LUAD_SOURCE_DIR) / path;
}

// Every word in the bindings, and so every name that they could give a method.
std::string Words() {
  std::set<std::string> words;
  for (const char* folder : {"runtime/bindings", "runtime/store", "lua/lib"}) {
    for (const auto& file : std::filesystem::directory_iterator(Source(folder))) {
      std::string text = ReadFile(file.path());
      std::ranges::replace_if(
          text, [](unsigned char c) { return std::isalnum(c) == 0 && c != '_'; }, ' ');
      words.merge(std::set<std::string>(absl::StrSplit(text, ' ', absl::SkipEmpty())));
    }
  }
  return absl::StrJoin(words, " ");
}

std::set<std::string> Lines(const std::string& text) {
  return absl::StrSplit(text, '\n', absl::SkipEmpty());
}

class IsolationTest : public ::testing::Test {
 protected:
  IsolationTest() {
    // `require "reach"` gives a function that walks its caller's world, or that of a child.
    std::ofstream(modules_.path() / "reach.lua") << fmt::format(
        R"(local source, words = [==[{}]==], "{}"
           local load, eval, select, assert = load, script.eval, select, assert
           return function(mode, in_child)
             if in_child then return select(2, assert(eval(source, {{ cpu = 60 }}, mode, words))) end
             return load(source, "=reach")(mode, words)
           end)",
        ReadFile(Source("tests/isolation/reach.lua")), Words());
  }

  ProcessResult Luactl(std::vector<std::string> args, std::string input = "") {
    ProcessResult result = daemon_.Luactl(std::move(args), {.input = std::move(input)});
    EXPECT_EQ(result.status, 0) << result.err;
    return result;
  }

  // What the script prints.
  std::string Print(const std::string& source) {
    return Luactl({"run", "--cpu", "60s", "-"}, source).out;
  }

  // A service is a neighbour that stays, and acts on request.
  void Deploy(const std::string& name, const std::string& source) {
    Luactl({"deploy", "--cpu", "60s", name, "-"}, source);
  }
  std::string Ask(const std::string& name) {
    return Print(fmt::format("print(service.call('{}', 'ask'))", name));
  }

  static std::string Reachable() { return ReadFile(Source("tests/isolation/reachable.txt")); }
  static std::string ReachableByChild() {
    return ReadFile(Source("tests/isolation/reachable_by_child.txt"));
  }
  static std::string ReachableWithoutArguments() {
    return absl::StrReplaceAll(Reachable(), {{"\narg: table", ""}, {"\narg.0: string", ""}});
  }

  static constexpr const char* kList = "print(require('reach')('list'))";
  static constexpr const char* kListingService =
      "return { ask = function() return require('reach')('list') end }";

 private:
  TempDir modules_;
  Daemon daemon_{{.flags = {"--lua-path", modules_.path()}}};
};

TEST_F(IsolationTest, AScriptReachesOnlyWhatIsListed) {
  EXPECT_EQ(Print(kList), Reachable());
  EXPECT_EQ(Luactl({"run", "--isolated", "-"}, kList).out, Reachable());
}

TEST_F(IsolationTest, AWorkerReachesOnlyWhatIsListed) {
  EXPECT_EQ(Print(fmt::format("thread.spawn([[{}]]):join()", kList)), ReachableWithoutArguments());
}

TEST_F(IsolationTest, AServiceReachesOnlyWhatIsListed) {
  Deploy("lister", kListingService);
  EXPECT_EQ(Ask("lister"), Reachable());
}

TEST_F(IsolationTest, AReplReachesOnlyWhatIsListed) {
  EXPECT_EQ(Luactl({"repl"}, fmt::format("{}\n", kList)).out,
            absl::StrReplaceAll(Reachable(), {{"\narg.0: string", ""}}));
}

TEST_F(IsolationTest, AChildReachesOnlyWhatIsListed) {
  EXPECT_EQ(Print("print(require('reach')('list', true))"), ReachableByChild());
}

TEST_F(IsolationTest, NoTableIsReachedByTwoScripts) {
  Deploy("holder", R"(local tables = require("reach")("tables")
                      return { ask = function() return tables end })");
  std::set<std::string> held = Lines(Ask("holder"));
  std::set<std::string> own = Lines(Print("print(require('reach')('tables'))"));
  EXPECT_GT(own.size(), 30);
  held.merge(own);
  EXPECT_THAT(own, ::testing::IsEmpty());
}

TEST_F(IsolationTest, NoChangeIsSeenByAnEarlierAConcurrentOrALaterScript) {
  Deploy("earlier", kListingService);
  // It stays busy, so that its slices come between those of the others.
  Deploy("spoiler", R"(
    local spawn, yield = task.spawn, task.yield
    require("reach")("spoil")
    spawn(function() while true do for _ = 1, 1e5 do end yield() end end)
    return { ask = function() return string, print end })");
  EXPECT_EQ(Ask("spoiler"), "spoiled\tspoiled\n");
  EXPECT_EQ(Ask("earlier"), Reachable());
  EXPECT_EQ(Print(kList), Reachable());
  Luactl({"undeploy", "spoiler"});
  EXPECT_EQ(Print("require('reach')('spoil')"), "");
  EXPECT_EQ(Print(kList), Reachable());
  EXPECT_EQ(Ask("earlier"), Reachable());
  EXPECT_THAT(Luactl({"eval", "warn('heard')"}).err, HasSubstr("heard"));
}

TEST_F(IsolationTest, NoChangeCrossesBetweenAScriptAndItsWorkers) {
  EXPECT_EQ(Print(fmt::format("thread.spawn([[require('reach')('spoil')]]):join() {}", kList)),
            Reachable());
  EXPECT_EQ(Print(fmt::format("local spawn = thread.spawn require('reach')('spoil') spawn([[{}]])",
                              kList)),
            ReachableWithoutArguments());
}

// The children have one source, so all but the first come from the cache.
TEST_F(IsolationTest, NoChangeCrossesBetweenChildrenAndTheirParent) {
  EXPECT_EQ(Print(R"(
    local reach, print = require("reach"), print
    local function spoil() for _ = 1, 3 do assert(reach("spoil", true) == "spoiled") end end
    spoil()
    print(task.all({ function() return reach("list", true) end, spoil, spoil })[1])
    print(reach("list"))
    reach("spoil")
    print(reach("list", true)))"),
            ReachableByChild() + Reachable() + ReachableByChild());
}

TEST_F(IsolationTest, ACachedSourceKeepsNeitherStateNorAnotherName) {
  const char* source = R"lua(
    local rule = "count = (count or 0) + 1 string.n = (string.n or 0) + 1 error(count + string.n .. '')"
    for _, name in ipairs({ "a", "a", "b" }) do print(select(2, script.eval(rule, { name = name }))) end)lua";
  EXPECT_EQ(Print(source), "a:1: 2\na:1: 2\nb:1: 2\n");
  EXPECT_EQ(Print(source), "a:1: 2\na:1: 2\nb:1: 2\n");
}

// A script gets copies only of what its code names.
TEST_F(IsolationTest, NoIndirectWayLeadsToALibraryOfOthers) {
  std::string constants = "local _ = {";
  for (int i = 0; i < 300; ++i) constants += fmt::format("k{} = 1, ", i);
  const std::vector<std::string> ways = {
      "string",
      "getmetatable('').__index",
      "(function() return function() return string end end)()()",
      "_G['str' .. 'ing']",
      "_ENV['str' .. 'ing']",
      "(function() local up = 1 return (function() return up and _ENV end)() end)().string",
      "load('return string')()",
      "(function() " + constants + "} return string end)()",
  };
  for (const std::string& way : ways) {
    const std::string spoil = "local s = " + way + " s.upper = s.lower return ('Ab'):upper()";
    const std::string check = "return ('Ab'):upper()";
    EXPECT_EQ(Print("print((function() " + spoil + " end)())"), "ab\n") << way;
    EXPECT_EQ(Print("print(('Ab'):upper())"), "AB\n") << way;
    EXPECT_EQ(Print(fmt::format("print(thread.spawn([[{0}]]):join()) print(script.eval([[{0}]])) "
                                "print(script.eval([[{1}]]))",
                                spoil, check)),
              "ab\ntrue\tab\ntrue\tAB\n")
        << way;
  }
  EXPECT_EQ(Print("require('string').upper = nil package.loaded.math.pi = 3 print(('').upper)"),
            "nil\n");
  EXPECT_EQ(Print("print(('a'):upper(), math.pi > 3)"), "A\ttrue\n");
  EXPECT_EQ(Print("print(thread.spawn('return tostring((...).x), arg', {x = json.null}):join())"),
            "null\tnil\n");
}

TEST_F(IsolationTest, LoadAndRequireKeepToTheScriptsOwnGlobals) {
  Deploy("owner", R"(
    load("mine = 1")()
    package.preload.own = function() return {} end
    require("own").value = 2
    return { ask = function() return mine, require("own").value end })");
  EXPECT_EQ(Print(R"(print(load("return mine")(), package.loaded.own, (pcall(require, "own")))
                     load("mine = 3")())"),
            "nil\tnil\tfalse\n");
  EXPECT_EQ(Ask("owner"), "1\t2\n");
}

TEST_F(IsolationTest, EachScriptHasItsOwnRandomNumbers) {
  Deploy("seeded", "math.randomseed(42) return { ask = function() return math.random(100) end }");
  EXPECT_EQ(Ask("seeded"), "50\n");
  const char* draws = R"lua(
    print(math.random(0))
    for _ = 1, 2 do
      print(thread.spawn("return math.random(0)"):join())
      print(select(2, script.eval("return math.random(0)")))
      for _, seed in ipairs({ math.randomseed() }) do print(seed) end
      print(math.random(0))
    end
    math.randomseed(42))lua";
  EXPECT_EQ(Lines(Print(draws) + Print(draws)).size(), 22);
  EXPECT_EQ(Ask("seeded"), "76\n");
}

TEST_F(IsolationTest, ACoroutineThatAScriptHasSeenServesNoOtherTask) {
  Deploy("keeper", R"(
    local seen = {}
    return { ask = function()
      for co in pairs(seen) do
        assert(coroutine.status(co) == "dead" and not coroutine.resume(co))
        assert(debug.traceback(co) == "stack traceback:")
      end
      local co = coroutine.running()
      seen[co] = true
      return ("%p"):format(co)
    end })");
  EXPECT_EQ(Lines(Print(R"(
    local kept = {}
    for i = 1, 100 do
      task.spawn(type, i):join()
      kept[i] = task.spawn(coroutine.running):join()
      print(("%p"):format(kept[i]))
      print(service.call("keeper", "ask"))
    end)"))
                .size(),
            200);
}

TEST_F(IsolationTest, TheCountOfMemoryIsTheScriptsOwn) {
  Deploy("large", "local s = ('x'):rep(1 << 25) return { ask = function() return #s end }");
  EXPECT_EQ(Print(R"lua(print(collectgarbage("count") < 256)
                     print(script.eval("return collectgarbage('count')")))lua"),
            "true\ntrue\t0.0\n");
}

TEST_F(IsolationTest, NamesOfObjectsAreNotAddresses) {
  EXPECT_EQ(Print(R"(
    local objects, high_bytes, count = { print, json.encode, coroutine.running(), task.lock() }, {}, 0
    for i = #objects + 1, 200 do objects[i] = {} end
    for _, object in ipairs(objects) do
      local name = ("%p"):format(object)
      assert(tostring(object):sub(-#name) == name)
      local high = tonumber(name) >> 56
      if not high_bytes[high] then high_bytes[high], count = true, count + 1 end
    end
    print(count > 64, ("%p %p"):format(1, nil)))"),
            "true\t(null) (null)\n");
  // So the name of a short string does not tell whether another script keeps it alive.
  EXPECT_EQ(Print(R"lua(local source = "return ('%p'):format('guess')"
                     print(load(source)() == thread.spawn(source):join()))lua"),
            "true\n");
}

}  // namespace
}  // namespace luad::test
