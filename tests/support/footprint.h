#pragma once

#include <sys/types.h>

#include <cstddef>
#include <filesystem>
#include <iterator>
#include <string>

#include "tests/support/temp_dir.h"

namespace luad::test {

// What a process holds of the machine, as the kernel tells it.
struct Footprint {
  size_t resident_bytes;
  size_t descriptors;
  size_t threads;

  static Footprint Of(pid_t pid) {
    const std::filesystem::path folder = "/proc/" + std::to_string(pid);
    const auto count = [&](const char* name) -> size_t {
      return std::distance(std::filesystem::directory_iterator(folder / name), {});
    };
    const std::string status = ReadFile(folder / "status");
    const std::string label = "VmRSS:";
    return {std::stoul(status.substr(status.find(label) + label.size())) * 1024, count("fd"),
            count("task")};
  }
};

}  // namespace luad::test
