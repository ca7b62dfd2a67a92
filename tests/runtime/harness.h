// Runs scripts on a real Runtime inside the test's own process.

#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "luad/runtime.h"

namespace luad::testing {

// A started script, and all that it has told so far.
class Run final : public ServiceObserver {
 public:
  // These wait for the script to end.
  const Outcome& outcome();
  // "ok", or the failure's kind.
  std::string kind();
  std::string message();
  // What the script printed, followed by its failure if it has one.
  std::string transcript();

  // Waits until the script has printed `text`, and returns false if it ends first.
  bool WaitForOutput(std::string_view text);
  bool WaitForLog(std::string_view text);
  // Waits until the service has loaded, and gives its functions, or nothing if it ends first.
  std::optional<std::vector<std::string>> WaitUntilLoaded();
  bool ended();
  std::string output();
  // "level: text" for each line.
  std::vector<std::string> logs();
  std::vector<std::string> emitted();

  // The answer to the next events.
  void SetFlow(Flow flow);

  std::shared_ptr<Script> script;

 private:
  Flow OnOutput(std::string_view bytes) override;
  Flow OnLog(LogLevel level, std::string_view text) override;
  Flow OnEmit(std::string_view packed_value) override;
  void OnProgress(double done, double total) override;
  void OnLoaded(std::vector<std::string> functions) override;
  void OnFinish(Outcome outcome) override;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::string output_;
  std::vector<std::string> logs_;
  std::vector<std::string> emitted_;
  std::optional<std::vector<std::string>> functions_;
  std::optional<Outcome> outcome_;
  Flow flow_ = Flow::kContinue;
};

class RuntimeTest : public ::testing::Test {
 protected:
  // Made from `options` on first use.
  Runtime& runtime();

  std::shared_ptr<testing::Run> Start(ScriptSpec spec, Flow flow = Flow::kContinue);
  std::shared_ptr<testing::Run> Start(std::string source, ScriptLimits limits = {});
  std::string Transcript(std::string source, ScriptLimits limits = {});

  RuntimeOptions options = {.threads = 2, .lua_path = {}, .limits = {}};

 private:
  std::unique_ptr<Runtime> runtime_;
};

}  // namespace luad::testing
