#include "server/services/run_observer.h"

#include <fmt/core.h>

#include <utility>

namespace luad::server {

Transcript RunObserver::Connect(std::shared_ptr<EventLog> log) {
  const std::lock_guard lock(mutex_);
  log_ = std::move(log);
  if (log_) {
    for (const Written& event : transcript_.events()) log_->Add(event);
    if (const size_t bytes = transcript_.dropped_bytes(); bytes > 0) {
      log_->Add(LogLine{LogLevel::kWarn,
                        fmt::format("{} more bytes written while loading were dropped", bytes)});
    }
  }
  return std::exchange(transcript_, Transcript(0));
}

Flow RunObserver::OnOutput(std::string_view bytes) {
  const std::lock_guard lock(mutex_);
  if (log_) return log_->AddOutput(bytes);
  transcript_.AddOutput(bytes);
  return Flow::kContinue;
}

Flow RunObserver::OnLog(LogLevel level, std::string_view text) {
  const std::lock_guard lock(mutex_);
  if (log_) return log_->Add(LogLine{level, std::string(text)});
  transcript_.AddLog(level, text);
  return Flow::kContinue;
}

Flow RunObserver::OnEmit(std::string_view packed_value) {
  const std::lock_guard lock(mutex_);
  if (log_) return log_->Add(Emitted{std::string(packed_value)});
  transcript_.AddEmitted(packed_value);
  return Flow::kContinue;
}

void RunObserver::OnLoaded(std::vector<std::string> functions) {
  keeper_.Post([loaded = std::move(hooks_.loaded), functions = std::move(functions)]() mutable {
    loaded(std::move(functions));
  });
}

void RunObserver::OnFinish(Outcome outcome) {
  keeper_.Post([hooks = std::exchange(hooks_, {}), failure = std::move(outcome.failure)]() mutable {
    hooks.ended(std::move(failure));
  });
}

}  // namespace luad::server
