// A script as its host sees it: what goes in, what comes out, and how to stop it.

#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "luad/limits.h"

namespace luad {

inline constexpr std::string_view kDefaultNamespace = "default";

// What a script is stopped with at a shutdown, and a new one refused with.
inline constexpr const char* kShuttingDown = "the daemon is shutting down";

struct ModuleSource {
  std::string name;  // What `require` is given.
  std::string file;  // For error messages. Empty: made from the name.
  std::string source;
};

struct ScriptSpec {
  std::string id;               // From Runtime::NewId. Empty: the script gets a new one.
  std::string name = "script";  // For error messages and arg[0].
  std::string source;           // The bytes of a file, as saved.
  std::vector<ModuleSource> modules;
  std::string packed_args;  // One MessagePack array, or empty for no arguments.
  std::string name_space{kDefaultNamespace};
  ScriptLimits limits;
  bool isolated = false;      // Runs in a VM of its own, and not in the main VM.
  bool compile_only = false;  // Compiles the source and every module, and runs nothing.
};

enum class ErrorKind : uint8_t {
  kSyntax,
  kRuntime,
  kCpu,
  kMemory,
  kTimeout,
  kCancelled,
  kDeadlock,
  kValue,
  kInterrupted,  // The runtime shut down.
};

// The name that users see: "syntax", "cpu".
std::string_view ErrorKindName(ErrorKind kind);

// Why a script failed. The message and the traceback may hold any bytes, 64 KiB of each at most.
struct Failure {
  ErrorKind kind = ErrorKind::kRuntime;
  std::string message;
  std::string traceback = {};     // One frame a line, innermost first, with no heading or indent.
  std::string packed_value = {};  // The table that was passed to `error`, or empty.
};

struct Usage {
  Duration cpu{};
  Duration elapsed{};
  size_t peak_memory_bytes = 0;
};

struct Outcome {
  std::string packed_results;  // One MessagePack array; empty if the script failed.
  std::optional<Failure> failure;
  Usage usage;
};

enum class LogLevel : uint8_t { kDebug, kInfo, kWarn, kError };

// The name that users see: "debug", "warn".
std::string_view LogLevelName(LogLevel level);

// An observer's answer to an event.
enum class Flow : uint8_t {
  kContinue,
  // The event was taken, but the script is set aside until Script::ResumeOutput. Its time limit
  // still runs, and it can still be cancelled.
  kPause,
};

// Hears what a script does. Calls come from the runtime's threads, one at a time for each script,
// possibly before Runtime::Start has returned, and on a stack of 256 KiB or more. Other scripts
// wait meanwhile, so a call must be short, and must neither block nor throw. Views last for the
// call.
class ScriptObserver {
 public:
  virtual ~ScriptObserver() = default;

  // Any bytes, 64 KiB at most. A longer write is cut between UTF-8 characters, if it has them.
  virtual Flow OnOutput(std::string_view bytes) = 0;
  // Any bytes, 64 KiB at most.
  virtual Flow OnLog(LogLevel level, std::string_view text) = 0;
  virtual Flow OnEmit(std::string_view packed_value) = 0;
  // Both are finite and not negative; `total` is 0 if unknown.
  virtual void OnProgress(double done, double total) = 0;
  // The last call, made exactly once. The runtime then lets go of the observer.
  virtual void OnFinish(Outcome outcome) = 0;
};

// A script as it is now.
struct ScriptStatus {
  std::string name;
  std::chrono::system_clock::time_point started;
  Usage usage;
  size_t memory_bytes = 0;
  size_t workers = 0;
};

// What a script's tasks are doing, in all of its VMs.
struct Inspection {
  struct Task {
    std::string name;   // "task 3 of worker 1".
    std::string state;  // "runs", "waits in task.sleep".
    std::optional<Duration> waited;
  };

  // The tasks that have one stack.
  struct Group {
    std::string traceback;
    size_t count = 0;
    std::vector<Task> tasks;  // A few: those that do not wait, then those that have waited longest.
  };

  std::vector<Group> groups;
  size_t omitted_tasks = 0;
};

// A started script. Any thread may call it, also from an observer, and also after the script has
// ended. Letting go of it does not stop the script.
class Script {
 public:
  virtual ~Script() = default;

  [[nodiscard]] virtual const std::string& id() const = 0;

  // Makes the script fail with `failure`, unless it has failed already. Its <close> handlers run,
  // for kGrace at most.
  virtual void Stop(Failure failure) = 0;

  // Undoes Flow::kPause.
  virtual void ResumeOutput() = 0;

  // Nothing if the script has ended.
  [[nodiscard]] virtual std::optional<ScriptStatus> Status() = 0;

  // Each runs its function once, on any thread, possibly before it returns, and under the rules for
  // an observer. A script that has ended has no tasks.
  virtual void Inspect(std::function<void(Inspection)> done) = 0;
  // After the observer's OnFinish, with the kind of the failure if there was one.
  virtual void WhenEnded(std::function<void(std::optional<ErrorKind>)> done) = 0;
};

}  // namespace luad
