// What Ctrl-C does. Unless it is caught, luactl exits at once, wherever it is blocked. That closes
// the connection, at which the daemon cancels what the call started, though never a job.

#pragma once

#include <atomic>
#include <chrono>

#include "client/bell.h"

namespace luad::client {

// How long a daemon may take to stop a script. It gives <close> handlers one second.
inline constexpr std::chrono::seconds kStopPatience{3};

// Call it once, first.
void HandleInterrupts();

// The line that luactl writes as it exits for Ctrl-C. It must be a literal.
void SetPartingLine(const char* line);

// Exits as for Ctrl-C, unless luactl ends within kStopPatience.
void LeaveUnlessStopped();

// While one exists, Ctrl-C rings its bell. There may be only one at a time.
class InterruptCatcher {
 public:
  // Once a Ctrl-C has gone unsettled for `patience`, the next one exits.
  explicit InterruptCatcher(std::chrono::seconds patience);
  InterruptCatcher(const InterruptCatcher&) = delete;
  InterruptCatcher& operator=(const InterruptCatcher&) = delete;
  ~InterruptCatcher();

  [[nodiscard]] const Bell& bell() const { return bell_; }

  // Says that every Ctrl-C so far has had its effect.
  void Settle();

  // For the signal handler. False if it should exit.
  bool Catch();

 private:
  using Clock = std::chrono::steady_clock;

  const Bell bell_;
  const std::chrono::seconds patience_;
  std::atomic<Clock::time_point> exits_from_ = Clock::time_point::max();
};

}  // namespace luad::client
