// Every limit that the runtime enforces, with its default.

#pragma once

#include <chrono>
#include <cstddef>
#include <string>
#include <string_view>

namespace luad {

using Duration = std::chrono::nanoseconds;
inline constexpr Duration kForever = Duration::max();

inline constexpr size_t kKiB = 1024;
inline constexpr size_t kMiB = 1024 * kKiB;
inline constexpr size_t kGiB = 1024 * kMiB;

// What one script may use.
struct ScriptLimits {
  Duration cpu = std::chrono::seconds(10);
  size_t memory_bytes = 128 * kMiB;
  Duration timeout = kForever;
};

// What one value may be, wherever it crosses a boundary.
struct ValueLimits {
  size_t bytes = 16 * kMiB;
  int depth = 128;
};

// How a limit that all namespaces draw on is divided. Each may hold only a part of what the others
// leave, so however much one takes, the next finds room.
struct NamespaceShare {
  int percent = 90;

  // The most that one namespace may hold. It is rounded up, so a small limit can be used in full.
  [[nodiscard]] size_t Of(size_t limit, size_t held_by_others) const {
    const size_t left = limit > held_by_others ? limit - held_by_others : 0;
    return left / 100 * percent + (left % 100 * percent + 99) / 100;
  }

  // The refusal, for a `limit` like "12000 scripts at once".
  [[nodiscard]] std::string Refusal(std::string_view limit) const;
};

// What holds for a runtime as a whole.
struct RuntimeLimits {
  // The memory of all scripts together.
  size_t memory_bytes = 4 * kGiB;
  // A script's source with its modules.
  size_t source_bytes = 4 * kMiB;
  ValueLimits value;
  // A C stack takes two of the 65,530 mappings that Linux gives a process. Each script and worker
  // may need one to be set aside, and each task that waits inside a C call or a coroutine keeps
  // one.
  size_t scripts = 12'000;
  size_t workers = 12'000;
  size_t workers_per_script = 10'000;
  size_t parked_waits = 6'000;
  size_t parked_waits_per_script = 1'000;
  // Named channels, and the bytes queued in all of them.
  size_t named_channels = 100'000;
  size_t named_channel_bytes = 256 * kMiB;
  // The calls that have started in one copy of a service, and the memory of those that wait to.
  size_t running_calls = 10'000;
  size_t queued_call_bytes = 64 * kMiB;
  size_t service_workers = 256;
  // Sources that script.eval has compiled, with their bytecode.
  size_t eval_cache_bytes = 32 * kMiB;
  // Of the scripts, workers, parked waits and named channels.
  NamespaceShare namespace_share = {};
};

inline constexpr size_t kNamedChannelCapacity = 1024;
inline constexpr size_t kMostModules = 10'000;
inline constexpr size_t kMaxNameBytes = 256;

// How long a script runs before the next one has a turn.
inline constexpr Duration kSlice = std::chrono::milliseconds(1);
// How long the <close> handlers of a stopped task or script may take in all.
inline constexpr Duration kGrace = std::chrono::seconds(1);

// A limit as people write it: "128 MiB", "1.5s".
std::string FormatBytes(size_t bytes);
std::string FormatDuration(Duration duration);

}  // namespace luad
