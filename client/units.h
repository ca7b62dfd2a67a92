// Quantities as people read them. Each is one word, so that a table splits at its spaces.

#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/time/time.h"

namespace luad::client {

// "0.3ms", "250ms", "4.2s", "3m07s", "2h05m", "3d04h". It rounds down.
std::string HumanDuration(absl::Duration duration);

// "512B", "1.5KiB", "64MiB".
std::string HumanSize(uint64_t bytes);

// "1 task", "2 tasks".
std::string Counted(uint64_t count, std::string_view noun);

// From 0 to 100, rounded down. `total` must be above 0.
int Percent(double done, double total);

}  // namespace luad::client
