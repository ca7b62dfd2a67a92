// The errors of tasks that nobody has joined so far.

#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "luad/script.h"

namespace luad {

class UnjoinedErrors {
 public:
  // Each returns the memory that the error takes, or 0 if there is none to remove.
  size_t Add(uint64_t task_id, std::string task_name, Failure failure);
  size_t Remove(uint64_t task_id);

  // The oldest, which then is not reported.
  std::optional<Failure> TakeFirst();

  // Log lines for the errors that are new since the last call. They are few, however many failed.
  std::vector<std::string> TakeReports();

 private:
  struct Entry {
    uint64_t task_id;
    std::string task_name;
    Failure failure;
  };

  std::map<uint64_t, Entry> by_age_;
  absl::flat_hash_map<uint64_t, uint64_t> age_by_task_;
  uint64_t next_age_ = 0;
  uint64_t first_unreported_ = 0;
};

}  // namespace luad
