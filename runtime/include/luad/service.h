// Scripts that stay and answer calls: services, and the REPL. Any thread may use everything here,
// also from an observer, but not after the runtime is gone.

#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "luad/script.h"

namespace luad {

struct ServiceSpec {
  std::string name;
  // `limits.cpu` is for each call, and for any other task between two waits. `limits.timeout` is
  // for loading.
  ScriptSpec script;
  // Above 0: that many copies, each in a VM of its own. They are one script.
  int workers = 0;
};

// OnFinish has no failure if the service was retired.
class ServiceObserver : public ScriptObserver {
 public:
  // Every copy has returned a table with these functions, which are in order. It comes once at
  // most.
  virtual void OnLoaded(std::vector<std::string> functions) = 0;
};

struct CallCounts {
  uint64_t answered = 0;
  uint64_t failed = 0;  // Those of them that failed or were refused.
  uint64_t in_flight = 0;
};

// One run of one version of a service. Restarting and storing it are up to the host.
class Service {
 public:
  virtual ~Service() = default;

  [[nodiscard]] virtual std::shared_ptr<Script> script() const = 0;
  [[nodiscard]] virtual CallCounts counts() const = 0;

  // Starts the main chunk. Call it exactly once, even if the script has been stopped.
  virtual void Load() = 0;

  // Takes the calls to its name from now on, and retires whichever service had them. Until it has
  // loaded they wait. If it fails they are UNAVAILABLE, with the reason.
  virtual void Publish() = 0;

  // Gives up the name, if it has it. When its calls have finished, its other tasks are cancelled.
  virtual void Retire() = 0;
};

// The caller's own. A call's answer repeats it.
struct CallTag {
  uint64_t id = 0;
  uint64_t note = 0;
};

// The views need to last only for Caller::Send.
struct ServiceCall {
  CallTag tag;
  std::string_view service;
  std::string_view function;
  std::string_view packed_args;  // One MessagePack array, or empty. The runtime validates it.
  Duration timeout = kForever;
};

struct Answer {
  CallTag tag;
  // Why the call did not start: NOT_FOUND, INVALID_ARGUMENT, RESOURCE_EXHAUSTED or UNAVAILABLE.
  absl::Status refusal = {};
  std::string packed_results = {};  // One MessagePack array, if the call succeeded.
  std::optional<Failure> failure = {};
};

class CallObserver {
 public:
  virtual ~CallObserver() = default;

  // Every call gets exactly one answer, which may be moved from. They come on any thread, on
  // several at once, and possibly inside Send. It must be short, and must neither block nor throw.
  virtual void OnAnswers(std::span<Answer> answers) = 0;
};

// One client's calls. It holds the observer, and calls in flight hold it.
class Caller {
 public:
  virtual ~Caller() = default;

  // A batch costs far less than its calls one by one.
  virtual void Send(std::span<const ServiceCall> calls) = 0;

  // Makes the calls in flight fail with `failure`, after their <close> handlers, and later ones
  // too.
  virtual void Cancel(Failure failure) = 0;
};

// A script that runs lines. Their globals stay, and their outermost locals are globals.
// Destroying it ends the script, once the lines sent have been answered.
class Repl {
 public:
  virtual ~Repl() = default;

  [[nodiscard]] virtual std::shared_ptr<Script> script() const = 0;

  // Runs an expression or statements. Wait for the answer before the next. Text that ends too early
  // fails as `syntax` with a message that ends in "<eof>", as Lua's own does. A result that cannot
  // cross comes as text.
  virtual void Run(std::string_view line) = 0;

  // Makes the line that is running, if any, fail as `cancelled`. A task that holds it up is
  // cancelled too.
  virtual void Interrupt() = 0;
};

}  // namespace luad
