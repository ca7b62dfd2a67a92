#include "tests/runtime/harness.h"

namespace luad::testing {

const Outcome& Run::outcome() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return outcome_.has_value(); });
  return *outcome_;
}

std::string Run::kind() {
  const std::optional<Failure>& failure = outcome().failure;
  return failure ? std::string(ErrorKindName(failure->kind)) : "ok";
}

std::string Run::message() { return outcome().failure.value_or(Failure{}).message; }

std::string Run::transcript() {
  const std::string ending = outcome().failure ? kind() + ": " + message() : "";
  return output() + ending;
}

bool Run::WaitForOutput(std::string_view text) {
  std::unique_lock lock(mutex_);
  const auto printed = [&] { return output_.find(text) != std::string::npos; };
  changed_.wait(lock, [&] { return printed() || outcome_.has_value(); });
  return printed();
}

bool Run::WaitForLog(std::string_view text) {
  std::unique_lock lock(mutex_);
  const auto has_text = [text](const std::string& line) { return line.find(text) != line.npos; };
  const auto logged = [&] { return std::ranges::any_of(logs_, has_text); };
  changed_.wait(lock, [&] { return logged() || outcome_.has_value(); });
  return logged();
}

std::optional<std::vector<std::string>> Run::WaitUntilLoaded() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return functions_ || outcome_; });
  return functions_;
}

bool Run::ended() {
  const std::lock_guard lock(mutex_);
  return outcome_.has_value();
}

std::string Run::output() {
  const std::lock_guard lock(mutex_);
  return output_;
}

std::vector<std::string> Run::logs() {
  const std::lock_guard lock(mutex_);
  return logs_;
}

std::vector<std::string> Run::emitted() {
  const std::lock_guard lock(mutex_);
  return emitted_;
}

void Run::SetFlow(Flow flow) {
  const std::lock_guard lock(mutex_);
  flow_ = flow;
}

Flow Run::OnOutput(std::string_view bytes) {
  const std::lock_guard lock(mutex_);
  output_ += bytes;
  changed_.notify_all();
  return flow_;
}

Flow Run::OnLog(LogLevel level, std::string_view text) {
  const std::lock_guard lock(mutex_);
  logs_.push_back(std::string(LogLevelName(level)) + ": " + std::string(text));
  changed_.notify_all();
  return flow_;
}

Flow Run::OnEmit(std::string_view packed_value) {
  const std::lock_guard lock(mutex_);
  emitted_.emplace_back(packed_value);
  return flow_;
}

void Run::OnProgress(double done, double total) {
  const std::lock_guard lock(mutex_);
  logs_.push_back("progress: " + std::to_string(done) + " of " + std::to_string(total));
}

void Run::OnLoaded(std::vector<std::string> functions) {
  const std::lock_guard lock(mutex_);
  functions_ = std::move(functions);
  changed_.notify_all();
}

void Run::OnFinish(Outcome outcome) {
  const std::lock_guard lock(mutex_);
  outcome_ = std::move(outcome);
  changed_.notify_all();
}

Runtime& RuntimeTest::runtime() {
  if (!runtime_) runtime_ = Runtime::Create(options).value();
  return *runtime_;
}

std::shared_ptr<Run> RuntimeTest::Start(ScriptSpec spec, Flow flow) {
  auto run = std::make_shared<testing::Run>();
  run->SetFlow(flow);
  run->script = runtime().Start(std::move(spec), run).value();
  return run;
}

std::shared_ptr<Run> RuntimeTest::Start(std::string source, ScriptLimits limits) {
  ScriptSpec spec;
  spec.source = std::move(source);
  spec.limits = limits;
  return Start(std::move(spec));
}

std::string RuntimeTest::Transcript(std::string source, ScriptLimits limits) {
  return Start(std::move(source), limits)->transcript();
}

}  // namespace luad::testing

// One error goes to many threads. Its count of references falls inside the system's Abseil, where
// ThreadSanitizer cannot see that this orders the reads before the free.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" const char* __tsan_default_suppressions() { return "race:Status::Unref\n"; }
