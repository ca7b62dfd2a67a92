// Garbage is not usage, and scripts that share a VM do not pay for each other's heaps.

#include <ctime>
#include <thread>

#include "tests/runtime/harness.h"

namespace luad::testing {
namespace {

using namespace std::literals;

// Counts the collector's cycles. Weak values are cleared once in each.
constexpr const char* kCountCycles = R"(
  local weak, cycles = setmetatable({{}}, {__mode = "v"}), 0
  local stop = channel.open("stop")
  print("ready")
  repeat
    if not weak[1] then weak[1], cycles = {}, cycles + 1 end
  until stop:recv(0.0005)
  print(cycles))";

class CollectorTest : public RuntimeTest {
 protected:
  // Its live data makes Lua's own collector wait far past a small limit.
  void StartLargeNeighbour(int mebibytes = 32) {
    neighbour_ = Start("local mebibytes = " + std::to_string(mebibytes) + R"(
      local kept = {}
      for i = 1, 100000 do kept[i] = {} end
      for i = 1, mebibytes do kept[-i] = ("x"):rep(1 << 20) end
      collectgarbage()
      print("ready")
      task.sleep(999))",
                       {.cpu = 100s, .memory_bytes = 1 * kGiB});
    ASSERT_TRUE(neighbour_->WaitForOutput("ready"));
  }

  int CyclesDuring(const std::function<void()>& work) {
    const auto counter = Start(kCountCycles, {.cpu = 100s});
    EXPECT_TRUE(counter->WaitForOutput("ready"));
    work();
    EXPECT_EQ(Transcript("channel.open('stop'):send(true)"), "");
    return std::stoi(counter->transcript().substr(std::size("ready")));
  }

  void TearDown() override {
    if (neighbour_) {
      EXPECT_FALSE(neighbour_->ended());
    }
  }

  static constexpr ScriptLimits kSmall = {.cpu = 100s, .memory_bytes = 1 * kMiB};

 private:
  std::shared_ptr<testing::Run> neighbour_;
};

TEST_F(CollectorTest, GigabytesOfGarbageFailNobodyBesideALargeHeap) {
  StartLargeNeighbour(256);
  const auto run = Start(R"(
    local kept, made = ("k"):rep(1 << 20), 0
    while made < 2 << 30 do
      local text = kept:sub(1, 500000) .. made
      made = made + #text
      for i = 1, 20 do local _ = {i, tostring(made + i)} end
    end
    print(#kept))",
                         {.cpu = 100s, .memory_bytes = 4 * kMiB});
  size_t most_bytes = 0;
  for (; !run->ended(); std::this_thread::sleep_for(1ms)) {
    most_bytes = std::max(most_bytes, runtime().memory_bytes());
  }
  EXPECT_EQ(run->transcript(), "1048576\n");
  EXPECT_LT(most_bytes, 900 * kMiB) << "what is written off must still be freed";
}

TEST_F(CollectorTest, NoKindOfGarbageCounts) {
  StartLargeNeighbour();
  for (const std::string garbage : {
           "local _ = {i, {}, x = i}",
           "local _ = 'short' .. i",
           "local _ = ('x'):rep(2000):upper()",
           "local _ = function() return i end",
           "coroutine.wrap(function() coroutine.yield() end)()",
           "task.spawn(type, i):join()",
           "channel.new(1):send(('x'):rep(2000))",
           "load('return ' .. i)",
           "json.decode(json.encode({i, ('x'):rep(2000)}))",
           "weak[i % 3000] = {('x'):rep(2000)}",
       }) {
    EXPECT_EQ(Transcript("local weak, n = setmetatable({}, {__mode = 'v'}), " +
                             std::string(garbage.starts_with("weak") ? "2000" : "30000") +
                             " for i = 1, n do " + garbage + " end print('ok')",
                         kSmall),
              "ok\n")
        << garbage;
  }
}

// Each keeps 20 KB in another kind of place, between which it makes enough garbage to be recounted.
// Each leaves 11 MiB in a register that is higher than any that the rest uses. A loop that only
// grows a table has it cleared by a tick, so those last for many.
TEST_F(CollectorTest, WhatIsOutOfScopeIsGarbage) {
  const std::string start = R"(
    local function rows() local t = {} for i = 1, 90000 do t[i] = {i, i} end return t end
    local part, t = ("x"):rep(1 << 20), {}
    do local a, b, c, d, e, f, g, h, i, j, k, l local r = rows() end
  )";
  for (const char* rest :
       {"for i = 8, 4000000 do t[i // 8] = i end",
        "local i = 8 while i < 4000000 do t[i // 8] = i i = i + 1 end",
        "local i = 8 repeat t[i // 8] = i i = i + 1 until i > 4000000",
        "for i = 1, 10 do t[i] = part .. i end", "for i = 1, 10 do t[i] = part:upper() end",
        "for i = 1, 120000 do t = {t} end"}) {
    EXPECT_EQ(Transcript(start + rest, {.cpu = 100s, .memory_bytes = 16 * kMiB}), "") << rest;
  }
}

// Past its limit at every turn, it is interrupted after each allocation.
TEST_F(CollectorTest, NoRegisterInUseIsCleared) {
  EXPECT_EQ(Transcript(R"(
    local part, sum = ("x"):rep(1 << 16), 0
    local function big() return part .. sum end
    for round = 1, 300 do
      local get
      do
        local a, b, kept = 1, 2, big()
        get = function() return kept end
        if round % 2 == 0 then goto out end
      end
      big()
      ::out::
      local list = {round, part .. round, round % 2 == 0 and big() or part .. 1, select(2, 0, big())}
      local x, y = round, big():sub(1, 2) .. big()
      assert(#get() > #part and #list == 4 and #list[3] > #part and #y > #part)
      sum = sum + list[1] - x + 1
    end
    print(sum))",
                       kSmall),
            "300\n");
}

TEST_F(CollectorTest, NoKindOfLiveDataIsWrittenOff) {
  StartLargeNeighbour();
  for (const std::string keep : {
           "kept[i] = text()",
           "kept[text()] = i",
           "kept[i] = {('x'):rep(1250):byte(1, -1)}",
           "local t = {} for k = 1, 400 do t[i .. '.' .. k] = k end kept[i] = t",
           "kept = setmetatable({}, {kept, text()})",
           "local held = text() kept[i] = function() return held end",
           "kept[i] = text():gmatch('.')",
           "kept[i] = load('return \"' .. text() .. '\"', 'name')",
           "kept[i] = load('return function() ' .. ('f() '):rep(2500) .. ' end')",
           "kept[i] = coroutine.wrap(function(_) coroutine.yield() end) kept[i](text())",
           R"(local function deep(n) if n > 0 then deep(n - 1) else coroutine.yield() end end
              kept[i] = coroutine.wrap(deep) kept[i](250))",
           R"(coroutine.wrap(function(held)
                kept[i] = function() return held end coroutine.yield() end)(text()))",
           "task.spawn(function(_) task.sleep(99) end, text())",
           "kept[i] = task.spawn(text) task.yield()",
           "kept[i] = channel.new(1) kept[i]:send(text())",
           "kept[i] = {} weak[kept[i]] = text()",
           "string[i] = text()",
           "package.loaded[i] = text()",
       }) {
    const auto run = Start(R"(
      local kept, weak, count = {}, setmetatable({}, {__mode = "k"}), 0
      local function text() count = count + 1 return count .. ("x"):rep(20000) end
      for i = 1, 100 do
        do )" + keep + R"( end
        for _ = 1, 10 do text() end
        print(i)
      end)",
                           kSmall);
    EXPECT_EQ(run->kind(), "memory") << keep;
    EXPECT_THAT(run->output(), ::testing::HasSubstr("\n25\n")) << keep;
  }
}

TEST_F(CollectorTest, AStringThatIsBeingBuiltIsNotWrittenOff) {
  StartLargeNeighbour();
  EXPECT_EQ(Transcript(R"(
    local part = ("x"):rep(100000)
    local function nest(depth)
      ("ab"):gsub(".", function(c)
        if c == "a" then return part end
        collectgarbage()
        if depth < 20 then nest(depth + 1) end
      end)
    end
    nest(1))",
                       kSmall),
            "memory: the script passed its memory limit of 1 MiB");
}

TEST_F(CollectorTest, ATableThatIsGrowingIsNotWrittenOff) {
  StartLargeNeighbour();
  for (const std::string key : {"i", "i + 0.5"}) {
    EXPECT_EQ(Transcript("local kept, t = ('x'):rep(700000), {} for i = 1, 70000 do t[" + key +
                             "] = i end for _ = 1, 1e5 do end",
                         {.memory_bytes = key == "i" ? 2'500'000U : 3'500'000U})
                  .substr(0, 7),
              "memory:")
        << key;
  }
}

TEST_F(CollectorTest, WhatTheCompilerHoldsIsNotWrittenOff) {
  StartLargeNeighbour();
  const std::string source = R"(
    local piece = ("x"):rep(65536)
    local function compile(pieces)
      local count = 0
      load(function()
        count = count + 1
        if count <= pieces then return count == 1 and "return [[" or piece end
        collectgarbage()
        task.sleep(0.2)
      end)
    end
  )";
  EXPECT_EQ(Start(source + "compile(200)", kSmall)->kind(), "memory");
  EXPECT_EQ(Start(source + "for _ = 1, 7 do task.spawn(compile, 4) end", kSmall)->kind(), "memory");
  EXPECT_EQ(Start(source + "for _ = 1, 2 do task.spawn(compile, 4) end", kSmall)->kind(), "ok");
}

TEST_F(CollectorTest, WhatADeepRecursionLeavesIsGarbage) {
  StartLargeNeighbour(128);
  EXPECT_EQ(Transcript(R"(
    local function deep(n) return n == 0 and 0 or 1 + deep(n - 1) end
    deep(90000)
    collectgarbage()
    print(collectgarbage("count") < 100))"),
            "true\n");
}

TEST_F(CollectorTest, ShortStringsCountForTheScriptThatKeepsThem) {
  const auto keeper = Start(R"(
    local kept = {}
    for value in channel.open("ids"):each() do kept[#kept + 1] = value end
    -- The list alone takes 4,096 KiB.
    repeat task.sleep(0.01) until collectgarbage("count") > 5000
    print(#kept))",
                            {.cpu = 100s});
  EXPECT_EQ(Transcript(R"(
    local ids <close> = channel.open("ids")
    for i = 1, 150000 do ids:send("a name of about thirty bytes " .. i) end)",
                       {.cpu = 100s, .memory_bytes = 4 * kMiB}),
            "");
  EXPECT_EQ(keeper->transcript(), "150000\n");
}

TEST_F(CollectorTest, AStepThatAScriptAsksForIsAllItsOwn) {
  StartLargeNeighbour(256);
  const std::clock_t before = std::clock();
  EXPECT_EQ(Start("while true do collectgarbage('step') end", {.cpu = 100ms})->kind(), "cpu");
  EXPECT_LT(std::clock() - before, CLOCKS_PER_SEC) << "by its share of the heap it would take 3 s";
}

TEST_F(CollectorTest, ARecountAgreesWithTheAllocator) {
  constexpr const char* kSource = R"(
    local kept = {}
    for i = 1, 2000 do
      local co = coroutine.wrap(function(...) coroutine.yield(function() return i end) end)
      kept[i] = {co, co(i), [{}] = ("x"):rep(i), load("local a <const> = {} return " .. i)}
    end
    collectgarbage()
    print(collectgarbage("count")))";
  const double collected = std::stod(Transcript(kSource));
  StartLargeNeighbour(64);
  EXPECT_NEAR(std::stod(Transcript(kSource)), collected, collected / 20);
}

TEST_F(CollectorTest, WeakTablesWorkAndSurviveARecountOfManySlices) {
  StartLargeNeighbour(64);
  const auto collecting = Start(
      "local w = setmetatable({}, {__mode = 'v'}) repeat w[1] = {} collectgarbage() until false",
      {.cpu = 100s});
  EXPECT_EQ(Transcript(R"(
    local weak = setmetatable({}, {__mode = "v"})
    for _ = 1, 3 do
      local list
      for _ = 1, 100000 do list = {list} end
      weak[1], list = list, nil
      collectgarbage()
      print(weak[1], collectgarbage("count") < 1000)
    end)",
                       {.cpu = 100s}),
            "nil\ttrue\nnil\ttrue\nnil\ttrue\n");
}

TEST_F(CollectorTest, ASmallScriptAtItsLimitDoesNotHaveTheVmCollected) {
  StartLargeNeighbour();
  EXPECT_EQ(CyclesDuring([this] {
              EXPECT_EQ(Transcript("for i = 1, 100000 do local _ = {i} end", kSmall), "");
              EXPECT_EQ(Transcript("for _ = 1, 100 do collectgarbage() end", kSmall), "");
              EXPECT_EQ(Start("local t while true do t = {t} end", kSmall)->kind(), "memory");
              EXPECT_EQ(Start("local _ = ('x'):rep(1e9)", kSmall)->kind(), "memory");
            }),
            0);
}

TEST_F(CollectorTest, TheCycleThatALargeBlockCallsForRunsInSlices) {
  const auto neighbour = Start(R"(
    local kept = {}
    for i = 1, 1000 do kept[i] = {} for k = 1, 1000 do kept[i][k] = {} end end
    collectgarbage()
    local weak, turns = setmetatable({{}}, {__mode = "v"}), 0
    print("ready")
    channel.open("go"):recv()
    while weak[1] do
      turns = turns + 1
      task.sleep(1e-6)
    end
    print(turns > 1))",
                               {.cpu = 100s, .memory_bytes = 1 * kGiB});
  ASSERT_TRUE(neighbour->WaitForOutput("ready"));
  EXPECT_EQ(Transcript(R"(
    local part = ("x"):rep(30 << 20)
    channel.open("go"):send(true)
    local _ = part .. part .. part .. part)",
                       {.cpu = 100s, .memory_bytes = 1 * kGiB}),
            "");
  EXPECT_EQ(neighbour->transcript(), "ready\ntrue\n");
}

}  // namespace
}  // namespace luad::testing
