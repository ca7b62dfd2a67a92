// One namespace cannot use up another's CPU, memory or places by starting many scripts.

#include <thread>

#include "runtime/core/budget.h"
#include "tests/runtime/harness.h"

namespace luad::testing {
namespace {

using ::testing::HasSubstr;
using namespace std::literals;

class NamespaceTest : public RuntimeTest {
 protected:
  static ScriptSpec Spec(std::string name_space, std::string source) {
    ScriptSpec spec;
    spec.name_space = std::move(name_space);
    spec.source = std::move(source);
    spec.limits.cpu = 1h;
    return spec;
  }

  std::shared_ptr<testing::Run> StartIn(std::string name_space, std::string source) {
    return Start(Spec(std::move(name_space), std::move(source)));
  }

  std::shared_ptr<testing::Run> Hold(std::string name_space, int mebibytes) {
    auto run = StartIn(std::move(name_space),
                       "local kept = {} for i = 1, " + std::to_string(mebibytes * 4) + R"( do
        kept[i] = ("x"):rep(1 << 18)
      end
      print("ready") task.sleep(999))");
    EXPECT_TRUE(run->WaitForOutput("ready")) << run->transcript();
    return run;
  }
};

TEST_F(NamespaceTest, ManyScriptsWinNoMoreCpu) {
  options.threads = 1;
  std::vector<std::shared_ptr<testing::Run>> crowd;
  for (int i = 0; i < 40; ++i) {
    ScriptSpec spec = Spec(
        "crowd", i % 4 == 0 ? "thread.map('while true do end', {1, 2, 3})" : "while true do end");
    spec.isolated = i % 2 == 0;
    crowd.push_back(Start(std::move(spec)));
  }
  const auto crowd_cpu = [&crowd] {
    Duration sum{};
    for (const auto& run : crowd) sum += run->script->Status().value().usage.cpu;
    return std::chrono::duration<double>(sum).count();
  };
  const double before = crowd_cpu();
  const auto lone = StartIn("lone", "while os.clock() < 0.3 do end print('done') task.sleep(999)");
  ASSERT_TRUE(lone->WaitForOutput("done"));
  // Shared by script it would be 12 s, and with none for the crowd, nothing.
  EXPECT_THAT(crowd_cpu() - before, ::testing::AllOf(::testing::Gt(0.05), ::testing::Lt(1.5)));
}

TEST_F(NamespaceTest, MemoryIsTakenBackFromTheOneThatHoldsMost) {
  options.limits.memory_bytes = 64 * kMiB;
  std::vector<std::shared_ptr<testing::Run>> crowd(10);
  for (auto& run : crowd) run = Hold("crowd", 4);
  const auto largest = Hold("crowd", 20);
  // It is larger than any script of the crowd, and still within its namespace's half.
  const auto lone = Hold("lone", 22);
  EXPECT_THAT(largest->transcript(),
              HasSubstr("memory: all scripts together passed the memory limit of 64 MiB"));
  EXPECT_FALSE(lone->ended());
  for (const auto& run : crowd) EXPECT_FALSE(run->ended());
}

TEST_F(NamespaceTest, ScriptsThatEachStayBelowAnEqualShareCannotPassTheTotal) {
  options.limits.memory_bytes = 32 * kMiB;
  std::vector<std::shared_ptr<testing::Run>> runs;
  for (int i = 1; i <= 30; ++i) {
    runs.push_back(StartIn("a", "local kept = {} for i = 1, 100 // " + std::to_string(i) + R"( do
        kept[i] = ("x"):rep(1 << 18)
      end
      print("ready") task.sleep(999))"));
    runs.back()->WaitForOutput("ready");
  }
  const auto held = [&runs] {
    size_t sum = 0;
    for (const auto& run : runs) sum += run->script->Status().value_or(ScriptStatus()).memory_bytes;
    return sum;
  };
  while (held() > 35 * kMiB) std::this_thread::sleep_for(1ms);
  EXPECT_EQ(runs.front()->kind(), "memory");
  EXPECT_FALSE(runs.back()->ended());
}

TEST_F(NamespaceTest, GarbageOfManyScriptsDoesNotCountAgainstTheTotal) {
  options.limits.memory_bytes = 32 * kMiB;
  const auto kept = Hold("a", 22);
  std::vector<std::shared_ptr<testing::Run>> runs(8);
  for (auto& run : runs) {
    run = StartIn("a", "local s = ('x'):rep(1e5) for i = 1, 1000 do local _ = s .. i end");
  }
  for (const auto& run : runs) EXPECT_EQ(run->transcript(), "");
  EXPECT_FALSE(kept->ended());
}

TEST_F(NamespaceTest, ItsGarbageFailsNobodyInAnother) {
  options.limits.memory_bytes = 64 * kMiB;
  const auto sleeper = Hold("one", 44);
  EXPECT_EQ(StartIn("two", R"(
    local kept, part = {}, ("x"):rep(65536)
    for i = 1, 14 * 16 do kept[i] = part .. i end
    while os.clock() < 0.3 do local _ = part .. #kept end)")
                ->transcript(),
            "");
  EXPECT_FALSE(sleeper->ended());
}

TEST_F(NamespaceTest, OthersGarbageCostsASleeperNoCpu) {
  options.limits.memory_bytes = 64 * kMiB;
  const auto sleeper = StartIn("one", R"(
    local kept = {} for i = 1, 300000 do kept[i] = {i} end
    collectgarbage() print("ready") task.sleep(999))");
  ASSERT_TRUE(sleeper->WaitForOutput("ready"));
  const Duration before = sleeper->script->Status().value().usage.cpu;
  const char* churn = R"(
    local kept, part = {}, ("x"):rep(65536)
    for i = 1, 13 * 16 do kept[i] = part .. i end
    while os.clock() < 0.5 do local _ = part .. #kept end)";
  const auto two = StartIn("two", churn);
  EXPECT_EQ(StartIn("three", churn)->transcript(), "");
  EXPECT_EQ(two->transcript(), "");
  EXPECT_LT(sleeper->script->Status().value().usage.cpu - before, before / 4);
}

TEST(Budgets, OnlyLiveDataOrFarMoreGarbageIsRefusedForTheTotal) {
  const auto total = std::make_shared<Budget>(100);
  total->SetAlarm([] {});
  Budget hog(1000, std::make_shared<Budget>(Budget::kNoLimit, total));
  Budget churner(1000, std::make_shared<Budget>(Budget::kNoLimit, total));
  hog.Charge(100);
  hog.JudgeLiveData();
  churner.Charge(40);
  EXPECT_EQ(hog.Refuses(20), total.get());
  EXPECT_EQ(churner.Refuses(20), nullptr);
  EXPECT_EQ(churner.Refuses(51), total.get());
  churner.JudgeLiveData();
  EXPECT_EQ(churner.Refuses(20), total.get());
  churner.Refund(39);
  EXPECT_EQ(churner.Refuses(20), nullptr);
  churner.Charge(100);
  EXPECT_EQ(churner.Refuses(20), total.get());
}

TEST_F(NamespaceTest, ItLeavesRoomForOthersScripts) {
  options.limits.scripts = 20;
  for (int i = 0; i < 18; ++i) StartIn("crowd", "task.sleep(999)");
  EXPECT_EQ(runtime().Start(Spec("crowd", ""), std::make_shared<testing::Run>()).status(),
            absl::ResourceExhaustedError("the limit of 20 scripts at once is reached; a namespace "
                                         "may take 90% of what others leave"));
  EXPECT_EQ(StartIn("lone", "print(1)")->transcript(), "1\n");
}

TEST_F(NamespaceTest, ItLeavesRoomForOthersWorkersWaitsAndChannels) {
  options.limits.namespace_share.percent = 50;
  options.limits.workers = options.limits.parked_waits = options.limits.named_channels = 40;
  options.limits.named_channel_bytes = 4'200'000;
  for (const std::string take : {
           "thread.spawn('task.sleep(999)')",
           R"(local t = task.spawn(pcall, coroutine.wrap(task.sleep), 999)
              task.yield() assert(t:status() == "running"))",
           "channel.open('full'):send(('x'):rep(1e5))",
           "kept[n] = channel.open(n == 0 and 'full' or 'c' .. n)",
       }) {
    const std::string source = "local n, kept = 0, {} while pcall(function() " + take +
                               " end) do n = n + 1 end print(n) task.sleep(999)";
    const auto first = StartIn("first", source);
    ASSERT_TRUE(first->WaitForOutput("\n"));
    const auto second = StartIn("second", source);
    ASSERT_TRUE(second->WaitForOutput("\n"));
    // The name that the other namespace already holds is one of the 40.
    EXPECT_NEAR(std::stoi(first->output()), 20, 1) << take;
    EXPECT_NEAR(std::stoi(second->output()), 10, 1) << take;
  }
}

TEST_F(NamespaceTest, IdleOnesAreLetGo) {
  const auto waiting = StartIn("first", "print(channel.open('c'):recv())");
  for (int i = 0; i < 1000; ++i) {
    ASSERT_EQ(StartIn("n" + std::to_string(i), "print(1)")->transcript(), "1\n");
  }
  while (runtime().memory_bytes() > 12 * kMiB) std::this_thread::sleep_for(1ms);
  EXPECT_EQ(StartIn("first", "channel.open('c'):send(2)")->transcript(), "");
  EXPECT_EQ(waiting->transcript(), "2\n");
}

}  // namespace
}  // namespace luad::testing
