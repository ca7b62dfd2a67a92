// The hunks of runtime/patch/lua.patch that do more than poll, and the functions of hooks.c. The
// polls have their inputs in tests/runaway/catalogue.

#include "tests/runtime/harness.h"

namespace luad::testing {
namespace {

using namespace std::literals;

using PatchTest = RuntimeTest;

// Unpatched, each of these takes several seconds in one step, and passes the CPU limit.
TEST_F(PatchTest, KeysThatCollideInStockLuaDoNot) {
  EXPECT_EQ(Transcript(R"(
    for _, key in ipairs({
      function(i) return i * 65535 * 131071 end,
      function(i) return i << 40 end,
      function(i) return 1 + i * 2^-52 end,
    }) do
      local t = {}
      for i = 1, 70000 do t[key(i)] = i end
      for i = 1, 70000 do assert(t[key(i)] == i) end
    end)",
                       {.cpu = 4s}),
            "");
}

TEST_F(PatchTest, AShuffledChainOfWeakKeysIsCollectedInFewPasses) {
  EXPECT_EQ(Transcript(R"(
    local keys, weak = {}, setmetatable({}, {__mode = "k"})
    for i = 1, 120000 do keys[i] = {} end
    math.randomseed(1)
    for i = #keys, 2, -1 do
      local j = math.random(i)
      keys[i], keys[j] = keys[j], keys[i]
    end
    for i = 2, #keys do weak[keys[i - 1]] = keys[i] end
    local key, length = keys[1], 0
    keys = nil
    collectgarbage()
    while key do key, length = weak[key], length + 1 end
    collectgarbage()
    print(length, next(weak)))",
                       {.cpu = 4s}),
            "120000\tnil\n");
}

TEST_F(PatchTest, AChainOfWeakKeysDoesNotKeepTheGarbageOfOtherScripts) {
  const auto neighbour = Start(R"(
    local tables, first = {}, {}
    for i = 1, 2003 do tables[i] = setmetatable({}, {__mode = "k"}) end
    local key = first
    for i = 1, 6000 do
      local weak = tables[i * 761 % #tables + 1]
      weak[key] = {}
      key = weak[key]
    end
    key = nil
    print("ready")
    task.sleep(999))");
  ASSERT_TRUE(neighbour->WaitForOutput("ready"));
  EXPECT_EQ(Transcript(R"(
    local cache = setmetatable({}, {__mode = "k"})
    for _ = 1, 2e4 do local key = {} cache[key] = {key, ("x"):rep(1000)} end
    collectgarbage()
    print(next(cache)))",
                       {.cpu = 100s, .memory_bytes = 4 * kMiB}),
            "nil\n");
}

// The neighbour's collections shrink the stack while the chain of __call is set aside.
TEST_F(PatchTest, AChainOfCallMetamethodsSurvivesAMovedStack) {
  const auto neighbour = Start("while true do collectgarbage() end", {.cpu = 1h});
  EXPECT_EQ(Transcript(R"(
    local callable = function(...) return select("#", ...) end
    for _ = 1, 3000 do callable = setmetatable({}, {__call = callable}) end
    for _ = 1, 5 do
      table.unpack({}, 1, 100000)
      io.write(callable(), " ")
    end)"),
            "3000 3000 3000 3000 3000 ");
}

// The neighbour's collections shrink the stack while the script is set aside in the middle of a
// step.
TEST_F(PatchTest, LargeTablesKeepEveryKeyAsTheyGrowAndShrink) {
  const auto neighbour = Start("while true do collectgarbage() end", {.cpu = 1h});
  EXPECT_EQ(Transcript(R"(
    local keys = {}
    for i = 1, 20000 do
      table.move({ i * 7919 + 1e6, -i, i + 0.5, "k" .. i, ("long"):rep(11) .. i, {} }, 1, 6, #keys + 1, keys)
    end
    for _, mode in ipairs({ "", "k" }) do
      local t = setmetatable({}, { __mode = mode })
      for i = 1, 70000 do t[i] = i end
      for i = 1, 69000 do t[i] = nil end
      for i, key in ipairs(keys) do
        if i % 1024 == 0 then table.unpack({}, 1, 10000) end
        if i % 2 == 0 then t[key] = { i } else rawset(t, key, { i }) end
      end
      for i = 69000, 1, -1 do t[i] = i end
      local count = 0
      for _ in pairs(t) do count = count + 1 end
      for i, key in ipairs(keys) do assert(t[key][1] == i) end
      for i = 1, 70000 do assert(t[i] == i) end
      print(count, (pcall(rawset, t, 0 / 0, 1)), (pcall(rawset, t, nil, 1)))
    end)",
                       {.cpu = 100s}),
            "190000\tfalse\tfalse\n190000\tfalse\tfalse\n");
}

TEST_F(PatchTest, ATableThatIsStoppedAsItGrowsStaysWhole) {
  EXPECT_EQ(Transcript(R"(
    local t = {}
    for i = 1, 1 << 19 do t[-i] = i end
    print(task.timeout(0.001, rawset, t, "one more", 0))
    local sum = 0
    for key, value in pairs(t) do sum = sum + value - key end
    print(sum == (1 << 19) * ((1 << 19) + 1), t["one more"]))",
                       {.cpu = 100s}),
            "false\ttimeout\ntrue\tnil\n");
}

TEST_F(PatchTest, AShortStringStaysOneObjectAsTheirTableGrowsAndShrinks) {
  EXPECT_EQ(Transcript(R"(
    local kept = {}
    for round = 1, 3 do
      local all = {}
      for i = 1, 50000 do
        all[round .. ":" .. i] = i
        assert(all[round .. ":" .. (i + 1) // 2] == (i + 1) // 2)
        if i % 500 == 0 then kept[round .. ":" .. i] = i end
      end
      all = nil
      collectgarbage()
      for i = 500, 50000, 500 do assert(kept["1:" .. i] == i) end
    end)"),
            "");
}

TEST_F(PatchTest, StringsAreOrderedByTheirBytes) {
  EXPECT_EQ(Transcript(R"(
    local long = ("\0"):rep(200000)
    local list = { "", "\0", long, long .. "\0", long .. "a", "\0a", "A", "a", "a\0", "ab", "\xff" }
    for i, a in ipairs(list) do
      for j, b in ipairs(list) do assert((a < b) == (i < j) and (a <= b) == (i <= j)) end
    end
    print(task.timeout(0.001, math.max, ("\0"):rep(1 << 27), ("\0"):rep(1 << 27))))",
                       {.cpu = 100s, .memory_bytes = kGiB}),
            "false\ttimeout\n");
}

TEST_F(PatchTest, ANumeralHasAtMost64KiB) {
  EXPECT_EQ(Transcript(R"(
    for _, zeros in ipairs({ 65535, 65536 }) do
      local s = ("0"):rep(zeros) .. "7"
      print(tonumber(s), tonumber(s, 8), (pcall(math.abs, s)), load("return " .. s) ~= nil)
    end)"),
            "7\t7\ttrue\ttrue\nnil\tnil\tfalse\tfalse\n");
}

TEST_F(PatchTest, AnErrorFarIntoAFunctionHasItsLineAndItsName) {
  EXPECT_EQ(Transcript(R"(
    local source = "local n = 1 " .. ("n = -n" .. ("\n"):rep(200)):rep(5000) .. "missing()\n\nn = -n"
    print(select(2, pcall(load(source, "=far")))))"),
            "far:1000001: attempt to call a nil value (global 'missing')\n");
}

// A stop that comes between two handlers skips neither. It may also come before the first or after
// the last, so this adjusts its time until the handlers have seen both errors.
TEST_F(PatchTest, ManyHandlersInCAreInterruptedAndAllRun) {
  EXPECT_EQ(Transcript(R"(
    local guard, finished
    local function down(n)
      local _ <close> = guard
      if n == 0 then coroutine.yield() error(1, 0) end
      down(n - 1)
    end
    local seconds, ok, why = 0.001
    for _ = 1, 200 do
      guard, finished = setmetatable({}, { __close = table.insert, __len = rawlen }), false
      local deep = coroutine.wrap(function() pcall(down, 50000) finished = true end)
      deep()
      ok, why = task.timeout(seconds, deep)
      assert(#guard == 50001 or #guard == 0, #guard)
      if guard[1] ~= guard[#guard] then break end
      seconds = guard[1] == 1 and seconds / 2 or seconds * 1.5
    end
    print(ok, why)
    print(#guard, guard[1], guard[#guard], finished))",
                       {.cpu = 100s}),
            "false\ttimeout\n50001\t1\tcancelled\tfalse\n");
}

// After its first wait, a task yields by returning from a plain call, and by longjmp from any
// other.
TEST_F(PatchTest, AWaitResumesFromEveryKindOfCall) {
  EXPECT_EQ(Transcript(R"(
    local c = channel.new()
    task.spawn(function() for i = 1, 9 do task.yield() c:send(i) end c:close() end)
    local callable = setmetatable({}, {__call = function() return c:recv() end})
    local indexed = setmetatable({}, {__index = c:each()})
    local function tail() return c:recv() end
    print(c:recv(), (c:recv()), tail(), callable(), indexed.x, select(2, pcall(c.recv, c)), c:recv())
    for i in c:each() do print(i) end)"),
            "1\t2\t3\t4\t5\t6\t7\n8\n9\n");
}

}  // namespace
}  // namespace luad::testing
