#include "client/units.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace luad::client {

std::string HumanDuration(absl::Duration duration) {
  // Another machine's clock may be ahead of ours.
  const int64_t micros = std::max<int64_t>(absl::ToInt64Microseconds(duration), 0);
  const int64_t millis = micros / 1000;
  const int64_t seconds = millis / 1000;
  const int64_t minutes = seconds / 60;
  const int64_t hours = minutes / 60;
  if (millis < 10) return fmt::format("{}.{}ms", millis, micros % 1000 / 100);
  if (seconds == 0) return fmt::format("{}ms", millis);
  if (minutes == 0) return fmt::format("{}.{}s", seconds, millis % 1000 / 100);
  if (hours == 0) return fmt::format("{}m{:02}s", minutes, seconds % 60);
  if (hours < 24) return fmt::format("{}h{:02}m", hours, minutes % 60);
  return fmt::format("{}d{:02}h", hours / 24, hours % 24);
}

std::string HumanSize(uint64_t bytes) {
  constexpr std::array kUnits = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  auto size = static_cast<double>(bytes);
  size_t unit = 0;
  for (; size >= 1023.5; ++unit) size /= 1024;
  return fmt::format("{:.{}f}{}", size, unit > 0 && size < 9.95 ? 1 : 0, kUnits[unit]);
}

std::string Counted(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

int Percent(double done, double total) {
  return static_cast<int>(std::clamp(done * 100 / total, 0.0, 100.0));
}

}  // namespace luad::client
