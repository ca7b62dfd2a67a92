// Work that a lasting script does for somebody else, and that fails alone: a call of a service, or
// a line of a REPL.

#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "luad/script.h"
#include "runtime/core/allowance.h"
#include "runtime/vm/task.h"

namespace luad {

// It lasts as long as its first task. Until then, the tasks, workers and children started from it
// spend its CPU time too. Only the VM's thread may use it.
class Errand : private TaskWatcher {
 public:
  // "a call of add".
  [[nodiscard]] virtual std::string Describe() const = 0;

  [[nodiscard]] bool IsFirst(const Task& task) const { return &task == first_; }
  void Adopt(Task& task);

  // For other VMs to spend from.
  const std::shared_ptr<Allowance>& ShareCpu();
  // Stops all of its tasks if that passes the limit, or the spender if it holds up a Stop.
  void Spend(Duration time, Task& spender);

  // The first failure is the one that counts.
  void NoteFailure(Failure failure);
  // Notes a failure from outside, and cancels the first task.
  void Stop(Failure failure);
  // After that it has a little time to reach a wait, so that a client cannot leave the script's
  // state half changed.
  [[nodiscard]] bool MayGoOnComputing() { return !overrun_ && cpu().used() < computes_until_; }

  // One of its other tasks has failed, and may yet be joined.
  void NoteUnjoined(uint64_t task_id) { unjoined_.push_back(task_id); }

 protected:
  Errand(Task& first, Duration cpu_limit);
  ~Errand() = default;

  [[nodiscard]] const std::optional<Failure>& failure() const { return failure_; }

  // "the call".
  [[nodiscard]] virtual std::string_view noun() const = 0;
  // The last call, which may destroy it. Nothing may touch Lua.
  virtual void OnEnd(std::optional<Failure>& failure) = 0;

 private:
  void OnTaskEnd(Task& task) final;
  [[nodiscard]] bool TakesError() const final { return false; }
  Allowance& cpu() { return shared_cpu_ ? *shared_cpu_ : own_cpu_; }

  Task* const first_;
  List<Task, ErrandTag> tasks_;
  Allowance own_cpu_;
  std::shared_ptr<Allowance> shared_cpu_;  // Takes over once there is one.
  Duration computes_until_{};
  std::vector<uint64_t> unjoined_;
  std::optional<Failure> failure_;
  bool overrun_ = false;
};

}  // namespace luad
