// What a script tells the world while it runs.

#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <variant>

#include "luad/script.h"

namespace luad::server {

using WallClock = std::chrono::system_clock;

struct Output {
  std::string bytes;
};

struct LogLine {
  LogLevel level;
  std::string text;
};

struct Emitted {
  std::string packed_value;
};

struct Progress {
  double done;
  double total;

  bool operator==(const Progress&) const = default;
};

// The kinds of event that are kept in full. Of progress, only the latest matters.
using Written = std::variant<Output, LogLine, Emitted>;

// An entry in the log of a job or a service.
struct Event {
  uint64_t number = 0;  // From 1. It gets one when it is stored.
  WallClock::time_point time;
  Written what;
};

// The bytes of an event's text or value, for any variant that has the kinds above.
template <typename Variant>
std::string_view Payload(const Variant& event) {
  if (const auto* output = std::get_if<Output>(&event)) return output->bytes;
  if (const auto* line = std::get_if<LogLine>(&event)) return line->text;
  if (const auto* value = std::get_if<Emitted>(&event)) return value->packed_value;
  return {};
}

// Appends to `event` if it is output and has room.
template <typename Variant>
bool JoinOutput(Variant& event, std::string_view bytes) {
  // Keeps a piece far below any client's limit on one message.
  constexpr size_t kPieceBytes = 64 * kKiB;
  auto* output = std::get_if<Output>(&event);
  if (output == nullptr || output->bytes.size() + bytes.size() > kPieceBytes) return false;
  output->bytes += bytes;
  return true;
}

// What an event counts as against the limits on a log. Even an empty one takes room.
inline size_t Weight(const Event& event) {
  constexpr size_t kRowBytes = 64;
  return Payload(event.what).size() + kRowBytes;
}

}  // namespace luad::server
