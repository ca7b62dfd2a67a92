#pragma once

#include <cstddef>
#include <list>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "luad/service.h"
#include "server/events/event.h"

namespace luad::server {

// A script's events that wait to be sent, in order. Output that is side by side is joined, and only
// the latest progress is kept. It has no lock of its own.
class Backlog {
 public:
  using Event = std::variant<Output, LogLine, Emitted, Progress, Answer, Outcome>;

  void AddOutput(std::string_view bytes);
  void AddProgress(Progress progress);
  // For the other kinds of event.
  void Add(Event event);

  // The oldest event, if there is one.
  std::optional<Event> Take();

  [[nodiscard]] bool empty() const { return events_.empty(); }
  [[nodiscard]] bool only_progress() const { return progress_ && events_.size() == 1; }
  // About how much memory the events hold.
  [[nodiscard]] size_t bytes() const { return text_bytes_ + events_.size() * sizeof(Event); }

 private:
  std::list<Event> events_;
  std::optional<std::list<Event>::iterator> progress_;
  size_t text_bytes_ = 0;
};

}  // namespace luad::server
