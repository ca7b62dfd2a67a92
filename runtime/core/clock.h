// Time on the clock, and time spent computing.

#pragma once

#include <chrono>

#include "luad/limits.h"

namespace luad {

using Instant = std::chrono::steady_clock::time_point;
inline constexpr Instant kNever = Instant::max();

inline Instant Now() { return std::chrono::steady_clock::now(); }

inline Instant After(Instant start, Duration duration) {
  return duration >= kNever - start ? kNever : start + duration;
}

inline double Seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }

// How much of the `elapsed` time that just ended this thread spent computing. On a crowded machine
// the rest went to other processes, which must not count against a script's CPU limit.
Duration CpuTimeWithin(Duration elapsed);

}  // namespace luad
