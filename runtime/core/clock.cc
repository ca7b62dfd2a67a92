#include "runtime/core/clock.h"

#include <algorithm>
#include <ctime>

namespace luad {

// Not inlined, so that no caller holds the thread-local's address across a switch of stacks.
[[gnu::noinline]] Duration CpuTimeWithin(Duration elapsed) {
  // Reading the thread's clock is a system call, so short stretches are taken at face value.
  constexpr Duration kShort = std::chrono::microseconds(100);
  thread_local Duration accounted{};
  if (elapsed < kShort) {
    accounted += elapsed;
    return elapsed;
  }
  timespec reading{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &reading);
  const Duration total = std::chrono::seconds(reading.tv_sec) + Duration(reading.tv_nsec);
  const Duration used = std::clamp(total - accounted, Duration::zero(), elapsed);
  accounted = total;
  return used;
}

}  // namespace luad
