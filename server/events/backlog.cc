#include "server/events/backlog.h"

#include <iterator>
#include <utility>

#include "server/state/records.h"

namespace luad::server {
namespace {

size_t BytesOf(const Backlog::Event& event) {
  if (const auto* answer = std::get_if<Answer>(&event)) return ResultBytes(*answer);
  if (const auto* outcome = std::get_if<Outcome>(&event)) return ResultBytes(*outcome);
  return Payload(event).size();
}

}  // namespace

void Backlog::AddOutput(std::string_view bytes) {
  if (!events_.empty() && JoinOutput(events_.back(), bytes)) {
    text_bytes_ += bytes.size();
  } else {
    Add(Output{std::string(bytes)});
  }
}

void Backlog::AddProgress(Progress progress) {
  if (progress_) {
    const auto after = events_.erase(*progress_);
    if (after != events_.begin() && after != events_.end()) {
      const auto* output = std::get_if<Output>(&*after);
      if (output != nullptr && JoinOutput(*std::prev(after), output->bytes)) events_.erase(after);
    }
  }
  progress_ = events_.insert(events_.end(), progress);
}

void Backlog::Add(Event event) {
  text_bytes_ += BytesOf(event);
  events_.push_back(std::move(event));
}

std::optional<Backlog::Event> Backlog::Take() {
  if (events_.empty()) return std::nullopt;
  if (progress_ == events_.begin()) progress_.reset();
  text_bytes_ -= BytesOf(events_.front());
  Event event = std::move(events_.front());
  events_.pop_front();
  return event;
}

}  // namespace luad::server
