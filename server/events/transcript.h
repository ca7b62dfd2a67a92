#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "server/events/event.h"

namespace luad::server {

// The start of what a script wrote, for a single reply. After the first cut nothing more is kept,
// so that it has no gaps. It has no lock of its own.
class Transcript {
 public:
  explicit Transcript(size_t limit_bytes) : limit_bytes_(limit_bytes), room_bytes_(limit_bytes) {}

  void AddOutput(std::string_view bytes);
  void AddLog(LogLevel level, std::string_view text);
  // Whether the value was kept.
  bool AddEmitted(std::string_view packed_value);

  std::vector<Written>& events() { return events_; }
  [[nodiscard]] size_t dropped_bytes() const { return dropped_bytes_; }
  // About how much memory the events hold.
  [[nodiscard]] size_t held_bytes() const {
    return limit_bytes_ - room_bytes_ + events_.size() * sizeof(Written);
  }

 private:
  bool KeepWhole(std::string_view item);

  std::vector<Written> events_;
  size_t limit_bytes_;
  size_t room_bytes_;
  size_t dropped_bytes_ = 0;
};

}  // namespace luad::server
