// Looking at scripts from outside while they run.

#include <future>

#include "tests/runtime/service_harness.h"

namespace luad::testing {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::UnorderedElementsAre;

using InspectTest = ServiceTest;

Inspection Inspect(Script& script) {
  const auto result = std::make_shared<std::promise<Inspection>>();
  script.Inspect([result](Inspection inspection) { result->set_value(std::move(inspection)); });
  return result->get_future().get();
}

// For each group: its count, its first task and its stack.
std::vector<std::string> Summary(const Inspection& inspection) {
  std::vector<std::string> lines;
  for (const Inspection::Group& group : inspection.groups) {
    const Inspection::Task& task = group.tasks.front();
    lines.push_back(std::to_string(group.count) + ": " + task.name + " " + task.state + " | " +
                    group.traceback);
  }
  return lines;
}

// Looks again until a script that is still starting up matches, or has ended.
std::vector<std::string> SettledSummary(
    Run& run, const ::testing::Matcher<std::vector<std::string>>& expected) {
  std::vector<std::string> lines;
  while (!run.ended() && !expected.Matches(lines)) lines = Summary(Inspect(*run.script));
  return lines;
}

TEST_F(InspectTest, GroupsEqualStacksOfABusyScript) {
  const auto run = Start(R"(local gate = channel.open("gate")
    for _ = 1, 30 do task.spawn(function() gate:recv() end) end
    task.spawn(function() coroutine.wrap(function() task.sleep(60) end)() end)
    task.sleep(0.05)
    print("busy") while true do end)");
  ASSERT_TRUE(run->WaitForOutput("busy"));
  const Inspection inspection = Inspect(*run->script);
  EXPECT_THAT(Summary(inspection),
              ElementsAre("1: the main task runs | script:5: in main chunk",
                          "30: task 2 waits to receive from channel 'gate' | "
                          "script:2: in function <script:2>",
                          "1: task 32 waits in task.sleep | script:3: in function <script:3>\n"
                          "script:3: in function <script:3>"));
  EXPECT_EQ(inspection.groups.at(0).tasks.at(0).waited, std::nullopt);
  EXPECT_EQ(inspection.groups.at(1).tasks.size(), 10);
  EXPECT_GE(inspection.groups.at(1).tasks.at(0).waited, 10ms);
}

TEST_F(InspectTest, ShowsWorkers) {
  const auto run = Start(R"(thread.spawn("while true do end") task.sleep(60))");
  const auto expected =
      UnorderedElementsAre("1: the main task of worker 1 runs | worker:1: in main chunk",
                           "1: task 2 waits for worker 1 | ",
                           "1: the main task waits in task.sleep | script:1: in main chunk");
  ASSERT_THAT(SettledSummary(*run, expected), expected);
  EXPECT_EQ(run->script->Status().value().workers, 1);
}

TEST_F(InspectTest, ShowsWhereAChildIs) {
  const auto run = Start("script.eval('\\nwhile true do end', {name = 'rule', cpu = 60})");
  const auto expected =
      ElementsAre("1: the child of the main task runs | rule:2: in main chunk",
                  "1: the main task waits in script.eval | script:1: in main chunk");
  EXPECT_THAT(SettledSummary(*run, expected), expected);
}

TEST_F(InspectTest, NamesTheCallsOfAService) {
  const Deployed deployed = Deploy("return {nap = function() print('in') task.sleep(60) end}");
  Connect().Send("nap");
  ASSERT_TRUE(deployed.run->WaitForOutput("in"));
  ASSERT_EQ(Call("none").substr(0, 9), "NOT_FOUND");
  EXPECT_THAT(Summary(Inspect(*deployed.run->script)),
              ElementsAre("1: the main task waits for calls | ",
                          "1: task 2 (a call of nap) waits in task.sleep | "
                          "s.lua:1: in function <s.lua:1>"));
}

TEST_F(InspectTest, ShowsAScriptWhoseOutputIsNotRead) {
  ScriptSpec spec;
  spec.source = "print('x')";
  const auto run = Start(spec, Flow::kPause);
  ASSERT_TRUE(run->WaitForOutput("x"));
  EXPECT_THAT(Summary(Inspect(*run->script)),
              ElementsAre("1: the main task waits for its output to be read | "
                          "script:1: in main chunk"));
}

TEST_F(InspectTest, CountsEveryTaskWhileOthersComeAndGo) {
  const auto run = Start(R"(
    local function churn() task.sleep(math.random() / 100) task.spawn(churn) end
    for _ = 1, 3000 do
      task.spawn(load([[task.sleep(60)]], "=" .. math.random(1500)))
      task.spawn(churn)
    end
    task.yield()
    print("ready"))",
                         {.cpu = 100s});
  ASSERT_TRUE(run->WaitForOutput("ready"));
  const Inspection inspection = Inspect(*run->script);
  EXPECT_EQ(inspection.groups.size(), 1000);
  size_t total = inspection.omitted_tasks;
  for (const Inspection::Group& group : inspection.groups) total += group.count;
  EXPECT_GE(total, 3000);
  EXPECT_LE(total, 6002);
}

TEST_F(InspectTest, FindsAScriptUntilItHasEnded) {
  ScriptSpec spec;
  spec.id = runtime().NewId();
  spec.name = "nap.lua";
  spec.source = "local kept = ('x'):rep(1e6) print(script.id) task.sleep(60)";
  const auto run = Start(spec);
  ASSERT_TRUE(run->WaitForOutput(spec.id));
  EXPECT_EQ(runtime().Find("default", spec.id), run->script);
  EXPECT_EQ(runtime().Find("other", spec.id), nullptr);
  EXPECT_THAT(runtime().Scripts("default"), ElementsAre(run->script));
  EXPECT_THAT(runtime().Scripts("other"), IsEmpty());
  EXPECT_EQ(run->script->Status().value().name, "nap.lua");
  EXPECT_GE(run->script->Status().value().memory_bytes, 1e6);
  EXPECT_EQ(runtime().Start(spec, run).status().code(), absl::StatusCode::kAlreadyExists);

  std::vector<std::optional<ErrorKind>> ends;
  const auto note = [&ends](std::optional<ErrorKind> kind) { ends.push_back(kind); };
  run->script->WhenEnded(note);
  run->script->Stop({ErrorKind::kCancelled, "enough"});
  runtime().Shutdown();
  run->script->WhenEnded(note);
  EXPECT_THAT(ends, ElementsAre(ErrorKind::kCancelled, ErrorKind::kCancelled));
  EXPECT_EQ(runtime().Find("default", spec.id), nullptr);
  EXPECT_FALSE(run->script->Status());
  EXPECT_THAT(Inspect(*run->script).groups, IsEmpty());
}

}  // namespace
}  // namespace luad::testing
