// What script.eval and script.secret take from the runtime around them. tests/lua has the rest.

#include "runtime/sandbox/eval_cache.h"
#include "tests/runtime/harness.h"

namespace luad::testing {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;

using ChildTest = RuntimeTest;

TEST_F(ChildTest, ItsCpuTimeCountsForItsParent) {
  EXPECT_EQ(Transcript(R"(
    for _ = 1, 100 do task.spawn(script.eval, "while true do end", {cpu = 60}) end)",
                       {.cpu = 100ms}),
            "cpu: the script passed its CPU limit of 100ms");
}

TEST_F(ChildTest, ChildrenTogetherHoldNoMoreThanTheirParentMay) {
  EXPECT_EQ(Transcript(R"(
    local source = "local t = {} for i = 1, 3 * 1024 do t[i] = ('x'):rep(1000) end while 1 do end"
    local function hoard() return script.eval(source, {cpu = 60}) end
    print(select(2, task.race{hoard, hoard, hoard})))",
                       {.memory_bytes = 4 * kMiB}),
            "a script's children together passed the memory limit of 4 MiB, and this one holds "
            "more than its share\n");
}

TEST_F(ChildTest, EachCountsAsAWorkerWhileItRuns) {
  options.limits.workers_per_script = 2;
  EXPECT_THAT(Transcript(R"(
    for _ = 1, 10 do assert(script.eval("")) end
    print("reused")
    local function spin() script.eval("while true do end", {cpu = 60}) end
    task.all{spin, spin, spin})"),
              HasSubstr("reused\nruntime: script:4: too many workers"));
}

TEST_F(ChildTest, OneThatIsCancelledCountsUntilItHasEnded) {
  EXPECT_THAT(Transcript(R"(
    local big = ("x"):rep(1 << 20)
    for _ = 1, 1000 do task.spawn(script.eval, "while true do end", {cpu = 60}) end
    task.yield()
    for _ = 1, 400 do
      local child = task.spawn(script.eval, "", nil, big)
      task.yield()
      child:cancel()
      task.yield()
    end
    error("nothing was counted"))",
                         {.cpu = 100s, .memory_bytes = 16 * kMiB}),
              HasSubstr("passed its memory limit of 16 MiB"));
}

TEST_F(ChildTest, ManyLeaveNothingBehind) {
  options.limits.eval_cache_bytes = 64 * kKiB;
  EXPECT_EQ(Transcript(R"(
    for i = 1, 5000 do assert(select(2, script.eval("return " .. i % 700)) == i % 700) end)",
                       {.cpu = 100s, .memory_bytes = 512 * kKiB}),
            "");
}

TEST(EvalCacheTest, DropsWhatWasUsedLongestAgo) {
  EvalCache cache(16 * kKiB);
  const auto add = [&cache](const std::string& source, size_t bytes) {
    cache.Add(std::make_shared<EvalCache::Chunk>("ns", "eval", source, std::string(bytes, 'b')));
  };
  add("hot", 1000);
  add("cold", 1000);
  add("huge", 8000);
  EXPECT_NE(cache.Find("ns", "eval", "cold"), nullptr);
  EXPECT_EQ(cache.Find("ns", "eval", "huge"), nullptr);
  EXPECT_EQ(cache.Find("other", "eval", "hot"), nullptr);
  for (int i = 0; i < 20; ++i) {
    ASSERT_NE(cache.Find("ns", "eval", "hot"), nullptr);
    add(std::to_string(i), 1000);
  }
  EXPECT_EQ(cache.Find("ns", "eval", "cold"), nullptr);
}

TEST_F(ChildTest, SecretsBelongToANamespace) {
  options.secrets = {{{"default", "key"}, std::string("a\0b", 3)}, {{"other", "theirs"}, "x"}};
  EXPECT_EQ(
      Transcript(R"(print(script.secret("key") == "a\0b") script.secret("theirs"))"),
      "true\nruntime: script:1: there is no secret named 'theirs'; the daemon takes them with "
      "--secret");
}

}  // namespace
}  // namespace luad::testing
