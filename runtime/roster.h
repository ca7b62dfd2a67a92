// The scripts that have not ended, by namespace, and each namespace's main VM.

#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "runtime/vm/pooled_vm.h"

namespace luad {

// Thread-safe. The pool must have stopped before it is destroyed.
class Roster {
 public:
  explicit Roster(Context& context) : context_(context) {}

  struct Admitted {
    std::shared_ptr<RunningScript> script;
    Vm& main_vm;  // It lasts as long as the script runs.
  };

  // The script must then be given an instance. It counts as `weight` scripts.
  absl::StatusOr<Admitted> Admit(ScriptSpec spec, std::shared_ptr<ScriptObserver> observer,
                                 Role role, size_t weight);

  std::vector<std::shared_ptr<RunningScript>> All();
  std::vector<std::shared_ptr<Script>> Of(std::string_view name_space);
  std::shared_ptr<Script> Find(std::string_view name_space, std::string_view id);

  // See Runtime::Shutdown.
  void Shutdown();

 private:
  struct Entry {
    std::shared_ptr<Namespace> space;
    std::unique_ptr<PooledVm> main_vm;
    absl::flat_hash_map<std::string_view, std::shared_ptr<RunningScript>> scripts;  // By id.
    size_t weight = 0;
  };

  Entry& Open(std::string_view name_space);
  void DropIdle();

  Context& context_;
  std::mutex mutex_;
  std::condition_variable all_ended_;
  std::map<std::string, Entry, std::less<>> entries_;
  size_t weight_ = 0;
  bool shut_down_ = false;
};

}  // namespace luad
