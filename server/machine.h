#pragma once

#include <cstddef>
#include <filesystem>

namespace luad::server {

// What this process may use: the machine's, or less where affinity or a control group says so.
struct Machine {
  int cores;
  size_t memory_bytes;
  size_t open_files;  // The hard limit, to which the daemon raises its soft one.
};

// `root` is where /proc and /sys are.
Machine MeasureMachine(const std::filesystem::path& root = "/");

}  // namespace luad::server
