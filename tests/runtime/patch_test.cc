// One input or more for each hunk of runtime/patch/lua.patch and each function of hooks.c.

#include "tests/runtime/harness.h"

namespace luad::testing {
namespace {

using namespace std::literals;

struct Runaway {
  const char* name;
  const char* setup;
  const char*
      call;  // A function and its arguments. It runs for very long without a Lua instruction.
};

void PrintTo(const Runaway& runaway, std::ostream* out) { *out << runaway.name; }

class RunawayTest : public RuntimeTest, public ::testing::WithParamInterface<Runaway> {};

// The call is the task's whole body, so only a poll inside it can make it time out: without one it
// would run to its end, and give `true`.
TEST_P(RunawayTest, IsInterrupted) {
  const Runaway& runaway = GetParam();
  EXPECT_EQ(Transcript(runaway.setup + " print(task.timeout(0.001, "s + runaway.call + "))",
                       {.cpu = 100s, .memory_bytes = kGiB}),
            "false\ttimeout\n");
}

constexpr const char* kLyingLength =
    "local t = setmetatable({}, {__len = function() return (1 << 31) - 2 end})";

INSTANTIATE_TEST_SUITE_P(
    Patch, RunawayTest,
    ::testing::Values(
        Runaway{"backtracking", "local s = 'a' .. (' '):rep(1e5) .. 'b'",
                "string.match, s, '^%s*(.-)%s*$'"},
        Runaway{"optional_items", "",
                "string.find, ('a'):rep(60), ('a?'):rep(60) .. ('a'):rep(60)"},
        Runaway{"max_expand", "local set = '^[' .. ('b'):rep(1e4) .. 'a]*'",
                "string.find, ('a'):rep(1e7), set"},
        Runaway{"long_set", "local set = '^[' .. ('b'):rep(4e7) .. ']'", "string.match, '', set"},
        Runaway{"balance", "local s = ('('):rep(4e7)", "string.match, s, '^%b()'"},
        Runaway{"plain_find", "local a = ('a'):rep(2e6)", "string.find, a .. a, a .. 'b', 1, true"},
        Runaway{"rep", "", "string.rep, '', math.maxinteger"},
        Runaway{"buffer", "local format = ('%%'):rep(2e7)", "os.date, format"},
        Runaway{"move", "", "table.move, {}, 1, math.maxinteger - 1, 1"},
        Runaway{"insert", kLyingLength, "table.insert, t, 1, nil"},
        Runaway{"remove", kLyingLength, "table.remove, t, 1"},
        Runaway{"concat", "",
                "table.concat, setmetatable({}, {__index = type}), '', 1, math.maxinteger"},
        Runaway{"sort", "local t = {} for i = 1, 1e6 do t[i] = i * 7919 % 1000003 end",
                "table.sort, t"},
        Runaway{"own_call", "local t = {} setmetatable(t, {__call = t})", "pcall, t"},
        // Short, and with an error before its end, so that the reader is called only once.
        Runaway{"or_chain", "local s = 'return ' .. ('a or '):rep(3200) .. ') '", "load, s"},
        Runaway{"empty_capture", "local r = ('%1'):rep(1e7)", "string.gsub, '', '^(x?)', r"},
        Runaway{"breaks", "local s = 'while a do ' .. ('break '):rep(32000) .. 'end'", "load, s"},
        Runaway{"endless_reader", "", "load, os.clock"}),
    [](const auto& runaway) { return runaway.param.name; });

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
    local weak, first = setmetatable({}, {__mode = "k"}), {}
    local key = first
    for _ = 1, 2000 do weak[key] = {} key = weak[key] end
    key = nil
    print("ready")
    task.sleep(99))");
  ASSERT_TRUE(neighbour->WaitForOutput("ready"));
  EXPECT_EQ(Transcript(R"(
    local cache = setmetatable({}, {__mode = "k"})
    for _ = 1, 2e4 do local key = {} cache[key] = {key, ("x"):rep(1000)} end)",
                       {.memory_bytes = 4 * kMiB}),
            "");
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

TEST_F(PatchTest, TicksReachWhicheverCoroutineRuns) {
  for (const char* source : {
           "coroutine.wrap(function() coroutine.wrap(function() while true do end end)() end)()",
           "coroutine.wrap(print)('') while true do end",
           R"(local co = coroutine.create(function()
                local _ <close> = setmetatable({}, {__close = function() while true do end end})
                coroutine.yield()
              end)
              coroutine.resume(co)
              coroutine.close(co))",
           "coroutine.close(coroutine.create(print)) while true do end",
           "local function f(n) if n == 0 then while true do end end f(n - 1) end f(400000)",
       }) {
    EXPECT_EQ(Start(source, {.cpu = 300ms})->kind(), "cpu") << source;
  }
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
