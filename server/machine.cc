#include "server/machine.h"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <string>
#include <vector>

#include "absl/strings/str_split.h"

namespace luad::server {
namespace {

// Applies one control group's limits, in the files of version 2 or 1. Where there is no limit, the
// file is missing or holds "max" or -1.
void ApplyGroup(const std::filesystem::path& group, Machine& machine) {
  for (const char* file : {"memory.max", "memory.limit_in_bytes"}) {
    size_t bytes = 0;
    if (std::ifstream(group / file) >> bytes) {
      machine.memory_bytes = std::min(machine.memory_bytes, bytes);
    }
  }
  int64_t quota = 0;
  int64_t period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota > 0 && period > 0) {
    const int64_t cores = (quota + period - 1) / period;
    machine.cores = static_cast<int>(std::min<int64_t>(machine.cores, cores));
  }
}

}  // namespace

Machine MeasureMachine(const std::filesystem::path& root) {
  cpu_set_t allowed;
  CPU_ZERO(&allowed);
  sched_getaffinity(0, sizeof allowed, &allowed);
  rlimit files = {};
  getrlimit(RLIMIT_NOFILE, &files);
  Machine machine = {
      .cores = std::max(1, CPU_COUNT(&allowed)),
      .memory_bytes = static_cast<size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)),
      .open_files = files.rlim_max};

  // Each line is "ID:CONTROLLERS:PATH", and a group is bound by those above it too.
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    std::filesystem::path group = root / "sys/fs/cgroup" / fields[1];
    ApplyGroup(group, machine);
    for (const auto& name : std::filesystem::path(fields[2]).relative_path()) {
      ApplyGroup(group /= name, machine);
    }
  }
  return machine;
}

}  // namespace luad::server
