#include "runtime/core/clock.h"

#include <algorithm>
#include <ctime>

namespace luad {

Duration CpuTimeWithin(Duration elapsed) {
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
