// What the daemon knows of scripts, jobs and services, as plain data.

#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "luad/service.h"
#include "server/events/event.h"

namespace luad::server {

// Hears how a request went, at most once.
template <typename T>
using Done = std::function<void(absl::StatusOr<T>)>;

// A script's id or a service's name, in its namespace.
struct Key {
  std::string name_space;
  std::string name;

  auto operator<=>(const Key&) const = default;
};

// As the daemon's log shows it: with its namespace, unless that is the default one.
inline std::string FullName(const Key& key) {
  return key.name_space == kDefaultNamespace ? key.name : key.name_space + "/" + key.name;
}

// A job's log and source are stored under its own key, and a service's under this one.
inline Key ServiceOwner(const Key& service) {
  return {service.name_space, "service/" + service.name};
}

inline bool IsServiceOwner(const Key& owner) { return owner.name.starts_with("service/"); }

// Where a script stands in a listing, which goes from the greatest down.
struct Place {
  WallClock::time_point started;
  std::string id;

  auto operator<=>(const Place&) const = default;
};

// As in the API. The views are of literals.
struct ScriptInfo {
  Place place;
  std::string_view kind = "script";
  std::string name = {};
  std::string_view state = "running";
  Usage usage = {};
  size_t memory_bytes = 0;
  size_t workers = 0;
  std::optional<Progress> progress = {};
  uint64_t version = 0;
};

inline void TakeUsage(const ScriptStatus& status, ScriptInfo& info) {
  info.usage = status.usage;
  info.memory_bytes = status.memory_bytes;
  info.workers = status.workers;
}

// The state of a script that has ended with this kind of failure, or with none.
inline std::string_view StateAfter(std::optional<ErrorKind> failure) {
  if (!failure) return "done";
  if (failure == ErrorKind::kCancelled) return "cancelled";
  return failure == ErrorKind::kInterrupted ? "interrupted" : "failed";
}

// The bytes of the results or the error of an Outcome or an Answer.
template <typename Ending>
size_t ResultBytes(const Ending& ending) {
  const std::optional<Failure>& failure = ending.failure;
  if (!failure) return ending.packed_results.size();
  return failure->message.size() + failure->traceback.size() + failure->packed_value.size();
}

struct JobRecord {
  ScriptInfo info;
  uint32_t runs = 1;
  // Once it has ended.
  std::optional<Outcome> outcome = {};
  WallClock::time_point ended = {};
};

// An earlier version of a service that still has calls.
struct Draining {
  std::string id;
  uint64_t version = 0;
  uint64_t calls = 0;
};

struct ServiceInfo {
  std::string name;
  uint64_t version = 0;
  std::string_view state;
  std::string id;
  std::vector<std::string> functions;
  WallClock::time_point deployed;
  int workers = 0;
  CallCounts counts;
  uint64_t restarts = 0;
  std::optional<Failure> last_error;
  std::vector<Draining> draining;
};

inline absl::Status ShuttingDown() { return absl::UnavailableError(kShuttingDown); }

// The same error, with what it has caused put first.
inline absl::Status Explain(const std::string& effect, const absl::Status& cause) {
  return {cause.code(), effect + ": " + std::string(cause.message())};
}

}  // namespace luad::server
