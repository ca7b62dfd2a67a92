// Finds out what every task of a script is doing.

#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "luad/script.h"

namespace luad {

class Instance;

// Thread-safe. Each instance holds it while it adds its tasks, a few between two slices, and the
// last to let go gives the result.
class Census : public std::enable_shared_from_this<Census> {
 public:
  Census() = default;
  Census(const Census&) = delete;
  Census& operator=(const Census&) = delete;
  ~Census();

  // Requests that overlap share one census, so that many cost the VM no more than one.
  void AddReader(std::function<void(Inspection)> done);

  // A child's task is named after the `parent` that waits for it.
  void Visit(Instance& instance, std::string parent = "");

 private:
  class Visitor;

  void Add(const std::string& traceback, Inspection::Task task);

  std::mutex mutex_;
  std::vector<std::function<void(Inspection)>> readers_;
  absl::flat_hash_map<std::string, Inspection::Group> groups_;
  size_t omitted_tasks_ = 0;
};

}  // namespace luad
