// Workers that call one function on a list of inputs. thread.spawn and thread.fork make a crew with
// one worker and one input; thread.map has a worker for each thread, which take inputs as they go.

#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "luad/script.h"
#include "runtime/core/allowance.h"
#include "runtime/core/budget.h"
#include "runtime/core/list.h"
#include "runtime/core/value.h"

namespace luad {

class Instance;
class RunningScript;
class Vm;
class Wait;
struct ChannelCodec;

// The task that makes a crew fills it, starts its workers, and awaits it. From the first start
// until the wait is over, only the calls marked thread-safe may be used.
class Crew : public std::enable_shared_from_this<Crew> {
 public:
  enum class Purpose : uint8_t {
    kSpawn,  // The input and the output are lists.
    kFork,   // The input is a list. There is no output, and an error is only logged.
    kMap,    // Each input and output is one value.
  };

  struct Error {
    size_t input;
    Failure failure;
  };

  Crew(Purpose purpose, std::shared_ptr<RunningScript> script, const ChannelCodec& channels);
  ~Crew();

  [[nodiscard]] Purpose purpose() const { return purpose_; }
  [[nodiscard]] size_t size() const { return values_.size(); }

  // These are for before the first start.
  Value inheritance;
  std::shared_ptr<Allowance> lent_cpu;
  void AppendBytecode(std::string_view bytes);
  void AddInput(Value input);

  // Counts one more worker against the limits, if they allow. StartWorker must follow.
  bool ReserveWorker();
  void StartWorker(Vm& vm);

  // Thread-safe. False if every worker has ended. Otherwise `wait` is completed when they have.
  bool Await(Wait& wait);
  // Thread-safe. True if that wait now never completes.
  bool StopAwaiting();
  // Thread-safe. With `force`, the workers get no grace period.
  void Cancel(bool force = false);

  // For a description of the wait.
  [[nodiscard]] uint64_t first_worker_number() const { return first_worker_number_; }

  // The error of the earliest input that had one.
  [[nodiscard]] std::optional<Error>& error() { return error_; }
  // Whether a worker was cancelled before it had finished.
  [[nodiscard]] bool cut_short() const { return cut_short_; }
  // For a crew with neither. Nil is an empty value.
  Value TakeOutput(size_t index) { return Take(index); }

 private:
  class Worker;

  void Put(size_t index, Value value);
  Value Take(size_t index);

  const Purpose purpose_;
  const std::shared_ptr<RunningScript> script_;
  const ChannelCodec& channels_;
  std::string bytecode_;
  uint64_t first_worker_number_ = 0;

  std::mutex mutex_;
  std::vector<Value> values_;  // Each input gives way to its output.
  Account account_;
  size_t next_input_ = 0;
  List<Worker> workers_;
  Wait* wait_ = nullptr;
  std::optional<Error> error_;
  bool cut_short_ = false;
};

}  // namespace luad
