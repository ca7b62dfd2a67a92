// Refuses each allocation on the ways into Lua and out of it: a script's start and end, a service's
// loading and calls, and a REPL's lines.

#include "tests/allocation/refusals.h"

namespace luad::testing {
namespace {

// [{"list": [1, "a"]}]
constexpr std::string_view kArguments = "\x91\x81\xa4list\x92\x01\xa1\x61";
constexpr const char* kEchoed = R"([{"list": [1, "a"]}])";

class Entries : public RefusalTest, public ::testing::WithParamInterface<bool> {
 protected:
  // In the main VM, or in one of its own.
  static ScriptSpec Spec(std::string source) {
    ScriptSpec spec;
    spec.source = std::move(source);
    spec.packed_args = kArguments;
    spec.isolated = GetParam();
    return spec;
  }

  void SweepScript(const ScriptSpec& spec, const std::string& expected) {
    const auto action = [&] {
      Arm();
      return Ending(*Start(spec));
    };
    EXPECT_GT(Sweep(expected, action), 0);
  }

  // Gives `use`'s ending, or the service's if that does not load.
  std::string WithService(int copies, const Action& use) {
    const ScriptSpec script = Spec(R"(
      local given = ...
      return {
        echo = function(...) task.sleep(0.0001) return ... end,
        raise = function() error(given) end,
        spoil = function() return {print} end,
      })");
    const auto run = std::make_shared<testing::Run>();
    const auto service = runtime().CreateService({"s", script, copies}, run).value();
    service->Load();
    std::string ending = "memory";
    if (run->WaitUntilLoaded()) {
      service->Publish();
      ending = use();
      service->Retire();
    }
    EXPECT_THAT(run->kind(), ::testing::AnyOf("ok", "memory")) << run->transcript();
    EXPECT_TRUE(ending != "memory" || run->kind() == "memory") << "only the call has failed";
    return ending;
  }

  std::string CallService(std::string_view function) {
    const Client client = Connect();
    const ServiceCall call = {{}, "s", function, kArguments};
    client.caller->Send({&call, 1});
    const Answer answer = client.answers->Next();
    // The service died before the call could start.
    if (absl::IsUnavailable(answer.refusal)) return "memory";
    return answer.refusal.ok() ? Ending(answer.failure, answer.packed_results)
                               : answer.refusal.ToString();
  }

  void SweepCall(std::string_view function, const std::string& expected) {
    const auto call = [&] {
      Arm();
      return CallService(function);
    };
    EXPECT_GT(Sweep(expected, [&] { return WithService(0, call); }), 0);
  }

  // Unless `from_start`, the refusals begin with `line`.
  void SweepLine(std::string_view line, const std::string& expected, bool from_start = false) {
    const auto action = [&] {
      const auto run = std::make_shared<testing::Run>();
      const auto answers = std::make_shared<Answers>();
      if (from_start) Arm();
      auto repl = runtime().StartRepl(Spec(""), run, answers).value();
      if (!from_start) {
        repl->Run("kept = {1}");
        EXPECT_EQ(answers->NextText(), "[]");
        Arm();
      }
      return EndWithLine(std::move(repl), line, *answers, *run);
    };
    EXPECT_GT(Sweep(expected, action), 0);
  }
};

TEST_P(Entries, AScriptWithArgumentsAndResults) { SweepScript(Spec("return ..."), kEchoed); }

TEST_P(Entries, AScriptThatFails) {
  SweepScript(Spec("return {"), "syntax: script:1: unexpected symbol near <eof>");
  SweepScript(Spec("error(setmetatable(..., {__tostring = function() return 'no' .. 1 end}))"),
              R"(runtime: no1 {"list": [1, "a"]})");
  SweepScript(Spec("task.spawn(error, 'late', 0)"), "runtime: late");
  SweepScript(Spec("return {print}"), "value: result 1[1]: a function cannot be sent");
}

TEST_P(Entries, AScriptThatIsOnlyCompiled) {
  ScriptSpec spec = Spec("return 1");
  spec.modules = {{"m", "", "return {1}"}};
  spec.compile_only = true;
  SweepScript(spec, "[]");
}

TEST_P(Entries, AServiceThatLoads) {
  for (const int copies : {0, 2}) {
    const auto action = [&] {
      Arm();
      return WithService(copies, [this] { return CallService("echo"); });
    };
    EXPECT_GT(Sweep(kEchoed, action), 0);
  }
}

TEST_P(Entries, ACall) {
  SweepCall("echo", kEchoed);
  SweepCall("raise", R"(runtime: (error object is a table value) {"list": [1, "a"]})");
  SweepCall("spoil", "value: result 1[1]: a function cannot be sent");
}

TEST_P(Entries, AReplThatStarts) { SweepLine("{1}", "[[1]]", /*from_start=*/true); }

TEST_P(Entries, AReplLine) {
  SweepLine("local t = {kept} task.sleep(0.0001) return t", "[[[1]]]");
  // A result that cannot cross comes as text.
  SweepLine("setmetatable({print}, {__tostring = function() return 'n' .. 1 end})", R"(["n1"])");
  SweepLine("error('no' .. #kept, 0)", "runtime: no1");
}

INSTANTIATE_TEST_SUITE_P(Allocation, Entries, ::testing::Bool(),
                         [](const auto& test) { return test.param ? "Isolated" : "Shared"; });

}  // namespace
}  // namespace luad::testing
