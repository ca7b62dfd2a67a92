// The errors of tasks that nobody has joined so far.

#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "luad/script.h"
#include "runtime/core/clock.h"

namespace luad {

class UnjoinedErrors {
 public:
  // Each returns the memory that the error takes, or 0 if there is none to remove.
  size_t Add(uint64_t task_id, std::string task_name, Failure failure);
  size_t Remove(uint64_t task_id);

  // The oldest, which then is not reported.
  std::optional<Failure> TakeFirst();

  // For a script with no end at which errors could fail it. At `when`, the error fails the script
  // if it is `fatal`, and is forgotten if not. False if the task has no error here.
  bool Expire(uint64_t task_id, Instant when, bool fatal);
  // Removes the errors that have expired up to the first fatal one, which it gives.
  std::optional<Failure> TakeExpired(Instant now, size_t& freed_bytes);
  [[nodiscard]] Instant next_expiry() const;

  // Log lines for the errors that are new since the last call. They are few, however many failed.
  std::vector<std::string> TakeReports();

 private:
  struct Entry {
    uint64_t task_id;
    std::string task_name;
    Failure failure;
  };

  struct Expiry {
    Instant when;
    uint64_t task_id;
    bool fatal;
  };

  std::map<uint64_t, Entry> by_age_;
  absl::flat_hash_map<uint64_t, uint64_t> age_by_task_;
  std::list<Expiry> expiries_;  // In order.
  uint64_t next_age_ = 0;
  uint64_t first_unreported_ = 0;
};

}  // namespace luad
